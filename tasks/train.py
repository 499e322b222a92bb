"""A segment: the cached unit of training, a few steps that end in a whole checkpoint."""

import time
from typing import TYPE_CHECKING, Any

from components.episode import Episode, write_episodes
from components.errors import NonFiniteError
from components.files import write_json
from components.interrupt import Interrupted
from components.learning import guard
from components.learning.examples import minibatches
from components.seeds import derive_seed
from components.store import Artifact
from tasks.budget import out_of_time, peak_memory
from tasks.filter import filter
from tasks.judge import judge
from tasks.overlap import Rollouts
from tasks.rollout import rollout
from tasks.stage import stage, step_task
from tasks.step import Step
from tasks.training_run import TrainingRun

if TYPE_CHECKING:
    from components.learning.trainer import Trainer


@step_task(retry=False)
def update(step: Step, rate_scale: float) -> None:
    """An empty batch skips it. A failure is retried by the segment, which restores its parent."""
    config, seed = step.run.config, derive_seed(step.run.config.seed, step.number)
    with step.timed("update"):
        size, rate = config.train.minibatch_episodes, rate_scale * config.train.rate(step.number)
        if batches := minibatches(step.episodes, step.turns, config.loss.aggregation, size, seed):
            step.metrics |= step.trainer.learner.update(batches, rate, step.run.interrupt)


# `until` is left out of the key, so that a longer run finds a shorter one's segments, however they
# ended. `cut` is set only where the cached segment goes past the run's last step.
@stage("train", reads=lambda run: run.fingerprint, unkeyed=["until", "redo"], needs_files=False)
def train_segment(
    run: TrainingRun,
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
    episodes: list[Episode] = []
    ending: dict[str, Any] = {}
    try:
        with Rollouts(run, trainer.player, until) as rollouts:
            while True:
                attempted = trainer.progress.step + 1
                try:
                    episodes, metrics = _step(run, trainer, rollouts, rate_scale)
                except Interrupted:
                    if redo or not steps:
                        raise
                    break
                steps.append(metrics)
                ending = _verdict(run, trainer)
                if not (ending or redo) and out_of_time(run, metrics, load_seconds):
                    ending = {"budget_minutes": run.config.budget_minutes}
                overdue = time.monotonic() - began >= 60 * run.config.checkpoints.every_minutes
                if ending or attempted >= until or (overdue and not redo):
                    break
        if "collapse" not in ending:
            trainer.measure_probe(episodes)
    except NonFiniteError as error:
        ending = {"collapse": str(error), "step": attempted}

    info = {
        "step": trainer.progress.step,
        "scheduled": trainer.progress.step % run.config.checkpoints.every_steps == 0,
        "healthy_until": guard.healthy_until(trainer.progress.history),
        "rate_scale": rate_scale,
        "metrics": steps,
        "load_seconds": load_seconds,
        "peak_memory": peak_memory(),
        **ending,
    }
    if redo:
        info |= {key: redo.info[key] for key in ("scheduled", "budget_minutes") if key in redo.info}
    return _store(run, parent, trainer, episodes, info)


def _store(
    run: TrainingRun,
    parent: Artifact,
    trainer: "Trainer",
    episodes: list[Episode],
    info: dict[str, Any],
) -> Artifact:
    """`info` is the segment's record, which outlives its weights."""
    sample = run.store.put(
        "episodes", [parent], lambda folder: write_episodes(episodes, folder / "episodes.parquet")
    )
    info["episodes"] = sample.model_dump(mode="json")
    if "collapse" in info:
        facts = {key: info[key] for key in ("collapse", "step", "rate_scale")}
        return run.store.put(
            "collapse", [parent, sample], lambda to: write_json(to / "collapse.json", facts), info
        )
    checkpoint = run.store.put(
        "checkpoint", [parent], trainer.save, info, lambda made: run.folder.keep(run.store, made)
    )
    trainer.holds = checkpoint.digest
    return checkpoint


def _step(
    run: TrainingRun, trainer: "Trainer", rollouts: Rollouts, rate_scale: float
) -> tuple[list[Episode], dict[str, float]]:
    run.interrupt.check()
    step = Step(run, trainer)
    try:
        with step.timed("step"):
            rollout(step, rollouts)
            judge(step)
            filter(step)
            update(step, rate_scale)
        trainer.progress.add_step(step.episodes, step.metrics, run.config.guard)
        for callback in run.on_step:
            callback(step.number, step.metrics)
        return step.episodes, step.metrics
    finally:
        step.release()


def _verdict(run: TrainingRun, trainer: "Trainer") -> dict[str, Any]:
    if reason := guard.collapse(trainer.progress.history, run.config.guard):
        return {"collapse": reason}
    if reason := guard.early_stop(trainer.progress.history, run.config.early_stop):
        return {"early_stop": reason}
    return {}
