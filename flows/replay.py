"""Train a run's recipe again from its pinned base, sharing nothing with it, and score it held-out.

python -m flows.replay source=RUN
"""

import sys
from collections.abc import Sequence
from typing import Any

from components.common.errors import RollforgeError
from components.common.settings import merged
from components.io.files import json_digest
from flows.cli import command, display, overrides
from flows.cli.recipes import trains_on_logs
from flows.train_recipe import show, train_recipe
from tasks.base import find_source
from tasks.config import ReplayConfig, TrainConfig, parse
from tasks.runtime.folders import RunFolder
from tasks.runtime.services import look_at
from tasks.training_run import TrainingRun, what_changed
from tasks.trust import check_stored_targets

replay = train_recipe.with_options(name="replay")


def start(config: ReplayConfig) -> dict[str, Any]:
    given = f"source={config.source}"
    folder = look_at(RunFolder.require(config.home, config.source, "source"))
    record, original = folder.record(), folder.summary()
    stored, identity = record["config"], record["identity"]
    if "recipe" not in stored or stored.get("rehearse"):
        raise RollforgeError(f"{given}: only a training run can be replayed")
    if trains_on_logs(stored):
        raise RollforgeError(f"{given}: that run trained on logs; only online runs are replayed")
    if "swarm" in stored or "servers" in stored:
        raise RollforgeError(f"{given}: a swarm's episodes depend on timing, so it has no replay")
    if original is None or not folder.complete:
        raise RollforgeError(f"{given}: that run has not finished; run it again first")
    if json_digest(stored) != identity["config"]:
        raise RollforgeError(f"{given}: the config in run.json no longer matches its hash")
    if stored.get("resume_from"):
        raise RollforgeError(f"{given}: it carried on from another run, so no one recipe made it")
    if not config.trust_code:
        check_stored_targets(stored, given)

    pins: dict[str, Any] = {
        "home": str(config.home),
        "model": {"revision": identity["base"].get("revision")},
        "evaluation": {"held_out": True},
    }
    recipe = parse(TrainConfig, merged(stored, pins))
    name = config.run.name or f"{folder.name}-replay"
    if name == folder.name:
        raise RollforgeError(f"run.name={name}: a replay needs a name of its own")
    # In a cache scope of its own, a replay can resume itself and can reuse nothing else.
    scope = f"replay {name} of {record['id']}"
    run = TrainingRun(recipe, name, find_source(recipe.model, recipe.seed), scope)
    changed = what_changed(identity, run.fingerprint)
    if identity["settings"] != run.fingerprint["settings"]:
        changed.append("the meaning of its config")
    if changed:
        raise RollforgeError(
            f"{given}: {' and '.join(changed)} changed since that run, so this would be no replay; "
            "go back to what made it, or train the recipe as a new run"
        )
    run.summary["replay_of"] = {
        "run": folder.name,
        "lineage": original["lineage"],
        "mlflow_run_id": original["mlflow_run_id"],
        "config_hash": identity["config"],
        "code_hash": json_digest(identity["code"]),
        "weights_digest": original["weights_digest"],
        "same_weights": None,
    }
    run.launch(replay)
    show(run)
    weights = (
        "the same weights as" if run.summary["replay_of"]["same_weights"] else "other weights than"
    )
    display.facts({"replay": f"{weights} {folder.name}"})
    return run.summary


def configure(arguments: list[str]) -> ReplayConfig:
    return parse(ReplayConfig, overrides.load("command", arguments, groups=[]))


def main(arguments: Sequence[str]) -> int:
    return command("replay", __doc__, arguments, configure, start)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
