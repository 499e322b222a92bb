"""A training run's results, into its summary and MLflow."""

import logging
from collections.abc import Sequence
from typing import Any

import polars as pl

from components.judges.audit import rising_alone
from components.types import Artifact
from tasks.registry import register
from tasks.training_run import RecipeRun

log = logging.getLogger(__name__)


def report_model(
    run: RecipeRun[Any], model: Artifact, receipt: Artifact, proxy: Artifact | None
) -> None:
    """Only a model that has passed validation is ever named in a summary."""
    run.folder.link("model", run.store.path(model))
    run.folder.link("receipt.json", run.store.path(receipt) / "receipt.json")
    run.summary |= {
        "model_path": str(run.store.path(model)),
        "selected_step": model.info["step"],
        "validation": {key: value for key, value in receipt.info.items() if key != "seconds"},
        "weights_digest": receipt.info["weights_digest"],
        "outcomes": {"proxy": proxy and proxy.digest, "held_out": None},
    }
    if proxy:
        run.summary["evaluation"]["proxy"] = proxy.info["score"] | {"banks": proxy.info["banks"]}
        run.track_scores("proxy", {"selected": proxy.info["score"]})
    if run.registers:
        register(run, model, proxy)
    if original := run.summary.get("replay_of"):
        original["same_weights"] = original["weights_digest"] == receipt.info["weights_digest"]
    if not receipt.info["updates"]:
        log.warning("no update survived, so the exported model is the untrained one")


def report_held_out(run: RecipeRun[Any], held_out: dict[str, Artifact]) -> None:
    if held_out:
        scores = {name: artifact.info["score"] for name, artifact in held_out.items()}
        run.summary["evaluation"]["held_out"] |= scores
        if "trained" in held_out:
            run.summary["outcomes"]["held_out"] = held_out["trained"].digest
        run.track_scores("held_out", scores)
    for name, artifact in held_out.items():
        for part in ("benchmark", "calls"):
            if part in artifact.info:
                run.summary.setdefault(part, {})[name] = artifact.info[part]
        run.track_scores(f"held_out/{name}", artifact.info.get("calls", {}))


def report_judges(run: RecipeRun[Any], checkpoints: Sequence[Artifact]) -> None:
    """Agreement over the steps of online training, and its first third against its last."""
    steps = [step for checkpoint in checkpoints for step in checkpoint.info.get("metrics", ())]
    table = pl.DataFrame(steps, infer_schema_length=None)
    agreed = {
        name.removeprefix("agreement/"): table[name].mean()
        for name in table.columns
        if name.startswith("agreement/")
    }
    scores = table.select(
        pl.selectors.starts_with("judge/")
        .exclude("judge/failed_share", "judge/success")
        .name.map(lambda name: name.removeprefix("judge/")),
        **({"success": "rollout/solve_rate"} if steps else {}),
    )
    third = len(steps) // 3
    run.summary["judges"] = {"agreement": agreed}
    flag_judges(run, rising_alone(scores.head(third), scores.tail(third)))


def flag_judges(run: RecipeRun[Any], warnings: list[str]) -> None:
    run.summary["judges"]["warnings"] = warnings
    for warning in warnings:
        log.warning("%s", warning)
