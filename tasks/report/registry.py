"""MLflow's model registry: a version for each run's model, and the `champion` alias."""

import importlib.metadata
import logging
import re
from pathlib import Path
from typing import Any

from filelock import FileLock

from components.common.targets import Section
from components.evaluation.banks import LOSS
from components.io.files import json_digest
from components.types import POLICY
from tasks.adopt import PhaseResult
from tasks.report.mlflow_model import publish
from tasks.runtime.fingerprints import Fingerprint
from tasks.runtime.run import current_run
from tasks.runtime.run_files import RunFiles
from tasks.train.proxy import merit

log = logging.getLogger(__name__)

CHAMPION = "champion"
# These recipes leave the task to their user, so each task has its own name and champion.
_NAMED_BY_TASK = ("own_grpo", "own_agent")


def register(
    recipe: str, result: PhaseResult, role: str, unfit: str | None
) -> dict[str, Any] | None:
    """Returns the summary's `registered`. `unfit` says why the model must not be the champion.

    If the registry refuses, the run goes on.
    """
    from mlflow.exceptions import MlflowException

    settings = result.phase.settings
    name = _name(recipe, dict(settings).get("role") if role == POLICY else role, settings.env)
    try:
        with FileLock(current_run().home / "locks" / ".registry"):
            return _add_version(name, _tags(result, role), unfit)
    except MlflowException as error:
        log.warning("the model was not registered in MLflow: %s", error)
        return None


def _tags(result: PhaseResult, role: str) -> dict[str, str]:
    """Where the weights are in the store, and what they were made from."""
    run, model, settings = current_run(), result.models[role], result.phase.settings
    tags = {
        "digest": model.artifact.digest,
        "path": str(model.folder),
        "run": run.record.folder.name,
        "base": result.prepared.job.roles[role].base.artifact.digest,
        "rollforge": importlib.metadata.version("rollforge"),
        "code": json_digest(run.record.identity["code"]),
        "config": run.record.identity["config"],
    }
    if not (score := result.proxy):
        return tags
    # Two proxy scores are compared only if all of these terms are equal.
    terms = [
        result.prepared.banks["proxy"].digest,
        score["metric"],
        settings.evaluation.temperature,
    ]
    if env := settings.env:
        rules = run.build(env).for_scoring().model_dump(mode="json", fallback=lambda _: None)
        terms += [env["_target_"], rules, json_digest(Fingerprint(env).users_code())]
    terms += [tags["base"]] if score["metric"] == LOSS else []  # A loss depends on the tokenizer.
    return tags | {
        "proxy": repr(score["mean"]),
        "proxy_reward": repr(merit(score)[1]),
        "metric": score["metric"],
        "banks": json_digest(terms),
    }


def _add_version(name: str, tags: dict[str, str], unfit: str | None) -> dict[str, Any]:
    tracker = current_run().record.tracker
    client, path = tracker.client, f"models/{tags['digest'][:12]}"
    if not client.search_registered_models(f"name = '{name}'"):
        client.create_registered_model(name)
    same = client.search_model_versions(f"name = '{name}' and tags.digest = '{tags['digest']}'")
    known = next((v for v in same if v.tags.get("banks") == tags.get("banks")), None)
    if not known:
        publish(tracker.files, path, Path(tags["path"]))
        source = f"runs:/{tracker.run_id}/{path}"
        known = client.create_model_version(name, source, tracker.run_id, tags)
    version, held = known.version, client.get_registered_model(name).aliases.get(CHAMPION)
    holder = held and client.get_model_version(name, held)
    # The first release registered only the lineage, so its champion is given its weights here.
    if holder and holder.source.endswith("/lineage") and Path(holder.tags["path"]).exists():
        publish(RunFiles(client, holder.run_id), "lineage", Path(holder.tags["path"]))
    if str(held) == str(version):
        champion, verdict = True, "the champion already"
    elif unfit:
        champion, verdict = False, f"{unfit}, and so cannot be the champion"
    else:
        champion, verdict = _contest(tags, holder)
        if champion:
            client.set_registered_model_alias(name, CHAMPION, version)
    return {"name": name, "version": int(version), CHAMPION: champion, "verdict": verdict}


def _name(recipe: str, role: str | None, env: Section | None) -> str:
    parts = [recipe, role]
    if recipe in _NAMED_BY_TASK and env:
        data = Path(str(env.get("data", "")))
        task = [data.parent.name, data.stem, env.get("subset")] if data.name else [env.get("id")]
        parts += task if any(task) else [env["_target_"].rpartition(".")[2]]
    return re.sub(r"[^\w.-]+", "-", "-".join(map(str, filter(None, parts))))


def _contest(tags: dict[str, str], holder: Any) -> tuple[bool, str]:
    if "proxy" not in tags:
        return False, "it has no proxy score, and so cannot be the champion"
    if not holder:
        return True, "the first champion"
    if beats(tags, holder.tags):
        return True, f"the new champion, in place of version {holder.version}"
    same = tags["banks"] == holder.tags.get("banks")
    why = "whose proxy score is no worse" if same else "which was scored on other banks"
    return False, f"the champion is still version {holder.version}, {why}"


def beats(challenger: dict[str, str], holder: dict[str, str]) -> bool:
    """A tie does not beat the holder, and nor does a score on other banks."""
    if challenger["banks"] != holder.get("banks"):
        return False
    new, old = (
        (float(own["proxy"]), float(own.get("proxy_reward", 0))) for own in (challenger, holder)
    )
    return new < old if challenger["metric"] == LOSS else new > old
