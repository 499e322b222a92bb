"""MLflow's model registry: a version for each validated model, and the `champion` alias."""

import importlib.metadata
import logging
import re
from pathlib import Path
from typing import Any

from filelock import FileLock

from components.evaluation.banks import LOSS
from components.io.files import json_digest
from components.types import Artifact
from tasks.config import RecipeConfig
from tasks.runtime.fingerprints import users_digest
from tasks.training_run import RecipeRun

log = logging.getLogger(__name__)

CHAMPION = "champion"


def register(run: RecipeRun[Any], model: Artifact, proxy: Artifact | None) -> None:
    """A registry that refuses, as a team's may, does not cost the run its result."""
    from mlflow.exceptions import MlflowException

    try:
        _register(run, model, proxy)
    except MlflowException as error:
        log.warning("the model was not registered in MLflow: %s", error)


def _register(run: RecipeRun[Any], model: Artifact, proxy: Artifact | None) -> None:
    """The weights stay in the store. A version's tags say where, and what they were made from."""
    config, client = run.config, run.tracker.client
    name = _name(config)
    tags = {
        "digest": model.digest,
        "path": str(run.store.path(model)),
        "run": run.folder.name,
        "base": run.base.digest,
        "rollforge": importlib.metadata.version("rollforge"),
        "code": json_digest(run.fingerprint["code"]),
        "config": run.identity["config"],
    }
    if proxy:
        score = proxy.info["score"]
        terms = [proxy.parents[-1], score["metric"], config.evaluation.temperature]
        if config.env:
            settings = run.env.for_scoring().model_dump(mode="json")
            terms += [config.env["_target_"], settings, users_digest(config.env)]
        # A loss is per token, so it can be compared only under one tokenizer.
        terms += [tags["base"]] if score["metric"] == LOSS else []
        tags |= {
            "proxy": repr(score["mean"]),
            "metric": score["metric"],
            "banks": json_digest(terms),
        }
    with FileLock(config.home / "locks" / ".registry"):
        if not client.search_registered_models(f"name = '{name}'"):
            client.create_registered_model(name)
        same = f"name = '{name}' and tags.digest = '{model.digest}'"
        found = [
            v
            for v in client.search_model_versions(same)
            if v.tags.get("banks") == tags.get("banks")
        ]
        source = f"runs:/{run.tracker.run_id}/lineage"
        version = (
            found[0]
            if found
            else client.create_model_version(name, source, run.tracker.run_id, tags)
        )
        held = client.get_registered_model(name).aliases.get(CHAMPION)
        holder = held and client.get_model_version(name, held)
        if holder and str(held) == str(version.version):
            champion, verdict = True, "the champion already"
        else:
            champion, verdict = _contest(tags, holder)
            if champion:
                client.set_registered_model_alias(name, CHAMPION, version.version)
    entry = {"name": name, "version": int(version.version)}
    run.summary["registered"] = entry | {CHAMPION: champion, "verdict": verdict}


def _name(config: RecipeConfig) -> str:
    """A recipe that leaves the task to its user has a name, and a champion, for each task."""
    parts = [config.recipe, getattr(config, "role", None)]
    if config.recipe == "own_grpo" and (env := config.env):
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
    """A tie does not, and nor does any score on other banks."""
    if challenger["banks"] != holder.get("banks"):
        return False
    new, old = float(challenger["proxy"]), float(holder["proxy"])
    return new < old if challenger["metric"] == LOSS else new > old
