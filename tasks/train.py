"""A segment: the cached unit of training, a few steps that end in a whole checkpoint."""

import time
from typing import TYPE_CHECKING, Any

from components.episode import Episode, write_episodes
from components.errors import NonFiniteError
from components.interrupt import Interrupted
from components.learning import guard
from components.learning.examples import minibatches
from components.seeds import derive_seed
from components.store import Artifact
from tasks.budget import out_of_time, peak_memory
from tasks.filter import filter
from tasks.judge import judge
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
# ended. `cut` is set, to `until`, only where the cached segment has gone past it.
@stage("train", reads=lambda run: run.fingerprint, unkeyed=["until"], needs_files=False)
def train_segment(
    run: TrainingRun, parent: Artifact, rate_scale: float, until: int, cut: int | None
) -> Artifact:
    """A checkpoint or a collapse. Either way, the last step's episodes are kept."""
    began = time.monotonic()
    trainer = run.trainer_at(parent)
    trainer.holds = None
    load_seconds = time.monotonic() - began
    steps: list[dict[str, float]] = []
    episodes: list[Episode] = []
    ending: dict[str, Any] = {}
    try:
        while not ending:
            attempted = trainer.progress.step + 1
            try:
                episodes, metrics = _step(run, trainer, rate_scale)
            except Interrupted:
                if not steps:
                    raise
                break
            steps.append(metrics)
            ending = _ending(run, trainer, metrics, until, began, load_seconds)
        if "collapse" not in ending:
            trainer.measure_probe(episodes)
    except NonFiniteError as error:
        ending = {"collapse": str(error), "step": attempted}

    info = _info(trainer, steps, rate_scale) | ending | {"load_seconds": load_seconds}
    sample = run.store.put(
        "episodes", [parent], lambda folder: write_episodes(episodes, folder / "episodes.parquet")
    )
    info["episodes"] = sample.model_dump(mode="json")
    if "collapse" in ending:
        facts = {key: info[key] for key in ("collapse", "step", "rate_scale")}
        return run.store.put_json("collapse", [parent, sample], facts).model_copy(
            update={"info": info}
        )
    checkpoint = run.store.put(
        "checkpoint", [parent], trainer.save, info, lambda made: run.folder.keep(run.store, made)
    )
    trainer.holds = checkpoint.digest
    return checkpoint


def _step(
    run: TrainingRun, trainer: "Trainer", rate_scale: float
) -> tuple[list[Episode], dict[str, float]]:
    run.interrupt.check()
    step = Step(run, trainer)
    try:
        with step.timed("step"):
            rollout(step)
            judge(step)
            filter(step)
            update(step, rate_scale)
        trainer.progress.add_step(step.episodes, step.metrics, run.config.guard)
        for callback in run.on_step:
            callback(step.number, step.metrics)
        return step.episodes, step.metrics
    finally:
        step.release()


def _ending(
    run: TrainingRun,
    trainer: "Trainer",
    metrics: dict[str, float],
    until: int,
    began: float,
    load_seconds: float,
) -> dict[str, Any]:
    """Why the segment ends after this step, or nothing if it goes on."""
    config, history = run.config, trainer.progress.history
    if reason := guard.collapse(history, config.guard):
        return {"collapse": reason}
    if reason := guard.early_stop(history, config.early_stop):
        return {"early_stop": reason}
    if out_of_time(run, metrics, load_seconds):
        return {"budget_minutes": config.budget_minutes}
    if len(history) >= until or time.monotonic() - began >= 60 * config.checkpoints.every_minutes:
        return {"due": True}
    return {}


def _info(trainer: "Trainer", steps: list[dict[str, float]], rate_scale: float) -> dict[str, Any]:
    """The segment's record, which outlives its weights."""
    return {
        "step": trainer.progress.step,
        "healthy_until": guard.healthy_until(trainer.progress.history),
        "rate_scale": rate_scale,
        "metrics": steps,
        "peak_memory": peak_memory(),
    }
