"""`resume_from=RUN`: carrying on another run's training, whatever has changed since."""

import logging
from contextlib import suppress
from typing import Any

from components.common.errors import RollforgeError
from components.common.settings import changes, flattened
from components.models.settings import ModelSettings
from tasks.runtime.folders import RunFolder
from tasks.runtime.services import look_at
from tasks.training_run import RecipeRun, TrainingRun, what_changed

log = logging.getLogger(__name__)


def inherit(run: TrainingRun) -> None:
    """Hand `run` the whole checkpoints of the run that it names, if it names one."""
    config, name, source = run.config, run.folder.name, run.source
    if config.resume_from is None:
        return
    given = f"resume_from={config.resume_from}"
    folder = look_at(RunFolder.require(config.home, config.resume_from, "resume_from"))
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
    if "method" in record["config"]["train"]:
        raise RollforgeError(f"{given}: that run trained on logs; use start_from={folder.name}")
    before = ModelSettings(**record["config"]["model"]).model_dump(mode="json")
    for key in ("lora", "four_bit"):
        if (value := before[key]) != now["model"][key]:
            raise RollforgeError(f"{given}: that run has model.{key}={value}, which cannot change")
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


def warn_if_starting_over(run: RecipeRun[Any]) -> None:
    """Say so if an upgrade or an edit has outdated the checkpoints of a run like this one."""
    outdated = []
    for folder in RunFolder.all(run.config.home):
        with suppress(RollforgeError):
            before, kept = folder.record()["identity"], folder.checkpoints()
            alike = all(before.get(key) == run.identity[key] for key in ("settings", "scope"))
            # Another base is just another model's run, unless that run had this name.
            displaced = folder.name.rpartition(".")[0] == run.folder.name
            if alike and kept and (changed := what_changed(before, run.fingerprint)):
                same_base = before["base"] == run.fingerprint["base"]
                if same_base or displaced:
                    outdated.append((same_base, kept[-1].info["step"], folder.name, changed))
    if outdated:
        same_base, _, name, changed = max(outdated)
        can_resume = same_base and isinstance(run, TrainingRun)
        advice = f". To carry on instead, add resume_from={name}" if can_resume else ""
        log.warning(
            "starting over, because %s changed since %s%s", " and ".join(changed), name, advice
        )
