"""A training run's results, into its summary and MLflow."""

import logging

from components.store import Artifact
from tasks.training_run import TrainingRun

log = logging.getLogger(__name__)


def report_model(run: TrainingRun, model: Artifact, receipt: Artifact, proxy: Artifact) -> None:
    """Only a model that has passed validation is ever named in a summary."""
    run.folder.link("model", run.store.path(model))
    run.folder.link("receipt.json", run.store.path(receipt) / "receipt.json")
    run.summary["evaluation"]["proxy"] = proxy.info["score"] | {"banks": proxy.info["banks"]}
    run.summary |= {
        "model_path": str(run.store.path(model)),
        "selected_step": model.info["step"],
        "validation": {key: value for key, value in receipt.info.items() if key != "seconds"},
        "weights_digest": receipt.info["weights_digest"],
        "outcomes": {"proxy": proxy.digest, "held_out": None},
    }
    run.track_scores("proxy", {"selected": proxy.info["score"]})
    if original := run.summary.get("replay_of"):
        original["same_weights"] = original["weights_digest"] == receipt.info["weights_digest"]
    if not receipt.info["updates"]:
        log.warning("no update survived, so the exported model is the untrained one")


def report_held_out(run: TrainingRun, held_out: dict[str, Artifact]) -> None:
    if held_out:
        scores = {name: artifact.info["score"] for name, artifact in held_out.items()}
        run.summary["evaluation"]["held_out"] = scores
        run.summary["outcomes"]["held_out"] = held_out["trained"].digest
        run.track_scores("held_out", scores)
