"""A segment: the cached unit of training, a few steps that end in a whole checkpoint."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from components.common.errors import NonFiniteError
from components.common.interrupt import Interrupted
from components.io.episodes import write_episodes
from components.io.files import write_json
from components.types import Artifact, Episode, Ids
from tasks.budget import out_of_time, peak_memory
from tasks.runtime.stage import stage
from tasks.training_run import RecipeRun

if TYPE_CHECKING:
    from tasks.trainer import Trainer


class NoMoreSteps(Exception):
    """Episodes have run out, as when a swarm is told to stop. Training ends where it is."""


@dataclass
class Taken:
    """One step."""

    metrics: dict[str, float]
    sequences: list[Ids]  # Some that it trained on.
    episodes: list[Episode] = field(default_factory=list)
    verdict: dict[str, Any] = field(default_factory=dict)  # A reason to end the segment.


# Given the run, its trainer and a segment's last step: what takes a step at a scale of the rate.
Stepper = Callable[[Any, "Trainer", int], AbstractContextManager[Callable[[float], Taken]]]


# `until` is left out of the key, so that a longer run finds a shorter one's segments, however they
# ended. `cut` is set only where the cached segment goes past the run's last step.
@stage(
    "train",
    reads=lambda run: run.fingerprint,
    unkeyed=["stepper", "until", "redo"],
    needs_files=False,
)
def train_segment(
    run: RecipeRun[Any],
    stepper: Stepper,
    parent: Artifact,
    rate_scale: float,
    cut: int | None,
    until: int,
    redo: Artifact | None,
) -> Artifact:
    """A checkpoint or a collapse. Either way, the last step's episodes are kept.

    `redo` is a segment whose weights were lost. Later records hang on its digest, so no clock and
    no signal may end it anywhere but where it ended before.
    """
    began = time.monotonic()
    trainer = run.trainer_at(parent)
    trainer.holds = None
    load_seconds = time.monotonic() - began
    steps: list[dict[str, float]] = []
    last = Taken({}, [])
    ending: dict[str, Any] = {}
    try:
        with stepper(run, trainer, until) as take_step:
            while True:
                attempted = trainer.progress.step + 1
                try:
                    run.interrupt.check()
                    last = take_step(rate_scale)
                except (Interrupted, NoMoreSteps):
                    if redo or not steps:
                        raise
                    break
                steps.append(last.metrics)
                for callback in run.on_step:
                    callback(attempted, last.metrics)
                ending = last.verdict
                if not (ending or redo) and out_of_time(run, last.metrics, load_seconds):
                    ending = {"budget_minutes": run.config.budget_minutes}
                overdue = time.monotonic() - began >= 60 * run.config.checkpoints.every_minutes
                if ending or attempted >= until or (overdue and not redo):
                    break
        if "collapse" not in ending:
            trainer.measure_probe(last.sequences)
    except NonFiniteError as error:
        ending = {"collapse": str(error), "step": attempted}

    info = {
        "step": trainer.progress.step,
        "scheduled": trainer.progress.step % run.every_steps == 0,
        "healthy_until": trainer.progress.healthy_until(),
        "rate_scale": rate_scale,
        "metrics": steps,
        "load_seconds": load_seconds,
        "peak_memory": peak_memory(),
        **ending,
    }
    if redo:
        info |= {key: redo.info[key] for key in ("scheduled", "budget_minutes") if key in redo.info}
    return _store(run, parent, trainer, last.episodes, info)


def _store(
    run: RecipeRun[Any],
    parent: Artifact,
    trainer: "Trainer",
    episodes: list[Episode],
    info: dict[str, Any],
) -> Artifact:
    """`info` is the segment's record, which outlives its weights."""
    parents = [parent]
    if episodes:
        sample = run.store.put(
            "episodes", [parent], lambda to: write_episodes(episodes, to / "episodes.parquet")
        )
        info["episodes"] = sample.model_dump(mode="json")
        parents.append(sample)
    if "collapse" in info:
        facts = {key: info[key] for key in ("collapse", "step", "rate_scale")}
        return run.store.put(
            "collapse", parents, lambda to: write_json(to / "collapse.json", facts), info
        )
    checkpoint = run.store.put(
        "checkpoint", [parent], trainer.save, info, lambda made: run.folder.keep(run.store, made)
    )
    trainer.holds = checkpoint.digest
    return checkpoint
