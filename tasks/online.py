"""A step of online training: rollout, judge, filter, update."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from components.common.errors import RollforgeError
from components.common.seeds import derive_seed
from components.learning import guard
from components.learning.examples import minibatches
from tasks.filter import filter
from tasks.judge import judge
from tasks.overlap import Rollouts
from tasks.rollout import Source, rollout
from tasks.runtime.stage import step_task
from tasks.step import Step
from tasks.train import Taken
from tasks.training_run import TrainingRun

if TYPE_CHECKING:
    from tasks.trainer import Trainer


@contextmanager
def online_steps(
    run: TrainingRun, trainer: "Trainer", until: int
) -> Iterator[Callable[[float], Taken]]:
    with Rollouts(run, trainer.player, until) as rollouts:
        yield partial(online_step, run, trainer, rollouts)


@step_task(retry=False)
def update(step: Step, rate_scale: float) -> None:
    """An empty batch skips it. A failure is retried by the segment, which restores its parent."""
    config, seed = step.run.config, derive_seed(step.run.config.seed, step.number)
    with step.timed("update"):
        size, rate = config.train.minibatch_episodes, rate_scale * config.train.lr_at(step.number)
        if batches := minibatches(step.episodes, step.turns, config.loss.aggregation, size, seed):
            step.metrics |= step.trainer.learner.update(batches, rate, seed, step.run.interrupt)


def online_step(run: TrainingRun, trainer: "Trainer", rollouts: Source, rate_scale: float) -> Taken:
    step = Step(run, trainer)
    try:
        with step.timed("step"):
            rollout(step, rollouts)
            last_turns = [e.turns[-1] for e in step.episodes if e.turns[-1].prompt_ids]
            if not last_turns:
                raise RollforgeError(f"no prompt fits the model: {step.episodes[0].error}")
            judge(step)
            filter(step)
            update(step, rate_scale)
        trainer.progress.add_step(
            step.metrics, [e.problem for e in step.episodes], run.config.guard
        )
        sequences = [turn.prompt_ids + turn.completion.ids for turn in last_turns]
        return Taken(step.metrics, sequences, step.episodes, _verdict(run, trainer))
    finally:
        step.release()


def _verdict(run: TrainingRun, trainer: "Trainer") -> dict[str, Any]:
    if reason := guard.collapse(trainer.progress.history, run.config.guard):
        return {"collapse": reason}
    if reason := guard.early_stop(trainer.progress.history, run.config.early_stop):
        return {"early_stop": reason}
    return {}
