"""Export a checkpoint as a Hugging Face folder."""

from typing import Any

from components.types import Artifact
from tasks.runtime.stage import stage
from tasks.training_run import RecipeRun


@stage("merge", code=["tasks.merge"], reads=lambda run: run.config.play_settings())
def merge(run: RecipeRun[Any], checkpoint: Artifact) -> Artifact:
    from components.learning.merge import export

    weights, config = run.weights_of(checkpoint), run.config
    run.unload()
    return run.store.put(
        "model",
        [checkpoint, run.base],
        lambda to: export(run.base_folder, weights, config.model, config.play_settings(), to),
        {"step": checkpoint.info["step"]},
    )
