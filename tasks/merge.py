"""Exporting a checkpoint as a Hugging Face folder."""

from typing import Any

from components.types import Artifact
from tasks.runtime.inputs import Job, Role, role_prefix
from tasks.runtime.resident import weights_of
from tasks.runtime.run import current_run
from tasks.runtime.stage import stage


def merge(checkpoint: Artifact, job: Job) -> dict[str, Artifact]:
    """Returns an export for each role that was trained."""
    current_run().unload()
    return {name: merge_role(*_arguments(checkpoint, job, name)) for name in job.updates}


def is_merged(checkpoint: Artifact, job: Job) -> bool:
    """If so, the checkpoint's own weights are no longer needed."""
    exports = (merge_role.cached(*_arguments(checkpoint, job, name)) for name in job.updates)
    return all(export and current_run().store.is_whole(export) for export in exports)


@stage("merge", title="merge {name}, step {checkpoint.info[step]}")
def merge_role(checkpoint: Artifact, name: str, role: Role, card: dict[str, Any]) -> Artifact:
    from components.learning.merge import export

    folder = weights_of(checkpoint)
    weights = folder and folder / role_prefix(name)
    return current_run().store.put(
        "model",
        [checkpoint, role.base.artifact],
        lambda to: export(role.base.folder, weights, role.model, card, to),
        {"step": checkpoint.info["step"]},
    )


def _arguments(checkpoint: Artifact, job: Job, name: str) -> tuple[Any, Any, Any, Any]:
    return checkpoint, name, job.roles[name], job.updates[name].card
