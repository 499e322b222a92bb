"""The recipe of a finished run, pinned so that it can be trained again."""

from typing import Any

from components.common.errors import RollforgeError
from components.common.settings import merged
from components.io.files import json_digest
from components.io.store import rebased
from tasks.base import identify_base
from tasks.config.command import ReplayConfig, parse
from tasks.config.recipe import PHASES, Recipe
from tasks.config.stored import Values, last_phase, phases_of, upgraded
from tasks.config.trust import check_stored_targets
from tasks.report.summary import weights_digest_of
from tasks.runtime.earlier_runs import close_if_dead
from tasks.runtime.fingerprints import what_changed
from tasks.runtime.folders import RunFolder
from tasks.start import identify

_ADVICE = "so this would be no replay; go back to what made it, or train the recipe as a new run"


def replayed_recipe(config: ReplayConfig) -> Recipe:
    """Raises unless the config, code, files, libraries and base are all as they were."""
    given = f"source={config.source}"
    folder = close_if_dead(RunFolder.require(config.home, config.source, "source"))
    record, summary = folder.record(), folder.summary()
    stored, before = record["config"], record["identity"]
    if obstacle := _obstacle(stored, before, summary is not None and folder.complete):
        raise RollforgeError(f"{given}: {obstacle}")
    assert summary
    if (name := config.run.name or f"{folder.name}-replay") == folder.name:
        raise RollforgeError(f"run.name={name}: a replay needs a name of its own")

    phases = {}
    for part, values in phases_of(stored).items():
        for settings in () if config.trust_code else [values, *values.get("roles", {}).values()]:
            check_stored_targets(settings, given)
        own = {key: value for key, value in values.items() if key not in Recipe.model_fields}
        phases[part] = parse(PHASES[values["batches"]], _pinned(own, before["base"]))
    original = {
        "run": folder.name,
        "lineage": summary["lineage"],
        "mlflow_run_id": summary["mlflow_run_id"],
        "config_hash": before["config"],
        "code_hash": json_digest(before["code"]),
        "weights_digest": weights_digest_of(summary),
    }
    whole = {"recipe": stored["recipe"], "rounds": stored["rounds"], "replay_of": original}
    recipe = parse(Recipe, whole | {"home": config.home, "run": {"name": name}, "phases": phases})

    roles = recipe.first.by_role().items()
    now = identify(recipe, {role: identify_base(own.model, own.seed)[0] for role, own in roles})
    changed = what_changed(before, now)
    changed += ["the meaning of its config"] * (before["settings"] != now["settings"])
    if changed:
        raise RollforgeError(f"{given}: {' and '.join(changed)} changed since that run, {_ADVICE}")
    return recipe


def _obstacle(stored: Values, identity: dict[str, Any], finished: bool) -> str | None:
    phase = PHASES[last_phase(upgraded(stored))["batches"]]
    obstacles = {
        "it is a phase or a role of another run, so replay that run": "part_of" in identity,
        "only a training run can be replayed": "recipe" not in stored or stored.get("rehearse"),
        "a swarm's episodes depend on timing, so it has no replay": not phase.repeats,
        "that run has not finished; run it again first": not finished,
        "the config in run.json no longer matches its hash": json_digest(rebased(stored, None))
        != identity["config"],
        "it carried on from another run, so no one recipe made it": stored.get("resume_from"),
        f"the code changed since that run, {_ADVICE}": "files"
        not in identity,  # The first release.
    }
    return next((obstacle for obstacle, applies in obstacles.items() if applies), None)


def _pinned(values: Values, base: dict[str, Any]) -> Values:
    """`base` is one model's identity or, for a team, the identity of each role's."""
    pins: Values = {"evaluation": {"held_out": True}}
    if "roles" in values:
        pins["roles"] = {
            role: {"model": {"revision": own.get("revision")}} for role, own in base.items()
        }
    else:
        pins["model"] = {"revision": base.get("revision")}
    return merged(values, pins)
