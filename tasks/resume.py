"""`resume_from=RUN`: carrying on another run's training, whatever has changed since."""

import logging

from components.errors import RollforgeError
from components.settings import changes, flattened
from tasks.folders import RunFolder
from tasks.training_run import TrainingRun, what_changed

log = logging.getLogger(__name__)


def inherit(run: TrainingRun) -> None:
    """Hand `run` the whole checkpoints of the run that it names, if it names one."""
    config, name, source = run.config, run.folder.name, run.source
    if config.resume_from is None:
        return
    given = f"resume_from={config.resume_from}"
    folder = RunFolder.require(config.home, config.resume_from, "resume_from")
    if folder.home != config.home:
        raise RollforgeError(f"{given}: that run is in another home; add home={folder.home}")
    if folder.name == name:
        raise RollforgeError(f"{given}: a run cannot resume from itself; choose another run.name")
    store, record = run.store, folder.record()
    checkpoints = [checkpoint for checkpoint in folder.checkpoints() if store.is_whole(checkpoint)]
    if not checkpoints:
        raise RollforgeError(f"{given}: that run has no whole checkpoint")
    now = config.model_dump(mode="json", exclude={"home", "run", "resume_from"})
    if record["identity"]["base"] != source.identity:
        raise RollforgeError(
            f"{given}: that run trained another base, {record['identity']['base']}"
        )
    if (lora := record["config"]["model"]["lora"]) != now["model"]["lora"]:
        raise RollforgeError(f"{given}: that run has model.lora={lora}, which cannot change")
    newest = checkpoints[-1]
    if newest.info["step"] > config.train.steps:
        raise RollforgeError(
            f"{given}: that run is at step {newest.info['step']}; raise train.steps"
        )
    settings = changes(flattened(record["config"] | {"resume_from": None}), flattened(now))
    run.inherited = checkpoints
    run.identity["resumed_from"] = newest.digest
    run.summary["resumed_from"] = {
        "run": folder.name,
        "checkpoint": newest.digest,
        "step": newest.info["step"],
        "changed": [*what_changed(record["identity"], run.fingerprint), *settings],
    }


def warn_if_starting_over(run: TrainingRun) -> None:
    """Say so if an upgrade or an edit has outdated the checkpoints of a run like this one."""
    for folder in RunFolder.all(run.config.home):
        try:
            before = folder.record()["identity"]
        except RollforgeError:
            continue
        alike = before.get("settings") == run.fingerprint["settings"] and folder.checkpoints()
        if not alike or not (changed := what_changed(before, run.fingerprint)):
            continue
        message = f"starting over, because {' and '.join(changed)} changed since {folder.name}"
        if before["base"] == run.fingerprint["base"]:
            log.warning("%s. To carry on instead, add resume_from=%s", message, folder.name)
            return
        if folder.name.rpartition(".")[0] == run.folder.name:  # Not just any other model's run.
            log.warning(message)
            return
