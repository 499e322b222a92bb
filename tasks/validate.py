"""Checking an export in a fresh process, and keeping the receipt."""

from collections.abc import Mapping

from components.evaluation.validation import validate_export
from components.types import Artifact
from tasks.runtime.inputs import Model, Models
from tasks.runtime.run import current_run
from tasks.runtime.stage import stage


def validate(exports: Mapping[str, Artifact], bases: Models) -> dict[str, Model]:
    """Raises unless every export passes. Later stages take only the models that this returns."""
    models = {}
    for role, export in exports.items():
        receipt, folder = check_export(export, bases[role]), current_run().store.path(export)
        identity = {"weights": receipt.info["weights_digest"]}
        models[role] = Model(artifact=export, folder=folder, identity=identity, receipt=receipt)
    return models


@stage("validate", title="validate the model", also_runs=["components.evaluation.inspect_model"])
def check_export(export: Artifact, base: Model) -> Artifact:
    run = current_run()
    receipt = validate_export(run.store.path(export), base.folder, run.interrupt)
    return run.store.put_json("receipt", [export], receipt)
