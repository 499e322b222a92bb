"""Check an export in a fresh process, and keep the receipt."""

from typing import Any

from components.evaluation.validation import validate_export
from components.types import Artifact
from tasks.runtime.stage import stage
from tasks.training_run import RecipeRun


@stage("validate", code=["tasks.validate", "components.evaluation.inspect_model"])
def validate(run: RecipeRun[Any], model: Artifact) -> Artifact:
    receipt = validate_export(run.store.path(model), run.base_folder, run.interrupt)
    return run.store.put_json("receipt", [model], receipt)
