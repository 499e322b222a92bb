"""`rehearse=true`: a few real steps through save, stop, restore, merge and validate."""

import math
import shutil
import signal
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any

from components.common.interrupt import Interrupted
from components.common.settings import merged
from components.types import Artifact
from tasks.budget import held_out_problems, proxy_problems
from tasks.chain import Chain
from tasks.config import TrainConfig, parse
from tasks.training_run import TrainingRun

_PRETEND = signal.SIGUSR1  # Not one that we listen for, so a real stop is never mistaken for it.
_SHORT = {
    "train": {"steps": 3},
    "checkpoints": {"every_steps": 3},
    "evaluation": {"proxy_banks": 1, "proxy_size": 32, "held_out": False},
    "budget_minutes": None,
}


def shortened(config: TrainConfig) -> TrainConfig:
    """The recipe's own model and batch, since those decide time and memory."""
    return parse(TrainConfig, merged(config.model_dump(mode="json"), _SHORT))


def rehearse_stop(run: TrainingRun, chain: Chain) -> None:
    """Stop after one step as SIGTERM would, and drop the model, so the rest must restore it."""

    def stop(_step: int, _metrics: dict[str, float]) -> None:
        run.interrupt.received = run.interrupt.received or _PRETEND

    run.on_step.append(stop)
    with suppress(Interrupted):
        chain.train(lambda checkpoint, proxy: None)
    run.on_step.remove(stop)
    if run.interrupt.received == _PRETEND:
        run.interrupt.received = None
    run.unload()


def estimate(
    run: TrainingRun, full: TrainConfig, segments: list[Artifact], results: list[Artifact]
) -> dict[str, Any] | None:
    """For the full run, from an untrained policy's first steps. Later ones may differ."""
    segments = [segment for segment in segments if segment.kind == "checkpoint"]
    if not segments:
        return None
    proxy, model, receipt = results
    last = segments[-1]
    step = fmean(m["seconds/step"] for segment in segments for m in segment.info["metrics"])
    load = max(segment.info["load_seconds"] for segment in segments)
    saves = math.ceil(full.train.steps / full.checkpoints.every_steps)
    problems = saves * proxy_problems(full) + held_out_problems(full)
    seconds = full.train.steps * step + problems * proxy.info["seconds"] / proxy.info["score"]["n"]
    seconds += 2 * load + model.info["seconds"] + receipt.info["seconds"]
    # One more than is kept: a checkpoint is whole before an older one goes.
    disk = (full.checkpoints.keep + 1) * _size(run.store.path(last)) + _size(run.store.path(model))
    disk += saves * _size(run.store.path(Artifact(**last.info["episodes"])))
    return {
        "steps": full.train.steps,
        "seconds_per_step": step,
        "minutes": min(seconds / 60, full.budget_minutes or math.inf),
        "memory_bytes": last.info["peak_memory"],
        "disk_bytes": disk,
        "free_disk_bytes": shutil.disk_usage(full.home).free,
    }


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*"))
