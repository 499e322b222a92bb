"""Score a step's episodes."""

from functools import partial
from typing import Any

from components.advantages.turns import turn_table
from components.common.errors import RollforgeError
from components.common.targets import build, resolve
from components.judges import JudgeContext, OutcomeJudge, judge_episodes
from components.learning.metrics import judge_metrics, rollout_metrics
from tasks import shards
from tasks.runtime.run import Run
from tasks.runtime.stage import step_task
from tasks.step import Step


@step_task(retry=True)
def judge(step: Step) -> None:
    with step.timed("judge"):
        step.episodes = judge_episodes(
            build(step.run.config.judge), step.episodes, hearing(step.run)
        )
        step.turns = turn_table(step.episodes)
        if step.turns.is_empty():
            raise RollforgeError(f"the judge gave no score to any episode of step {step.number}")
        step.metrics |= rollout_metrics(step.episodes, step.turns) | judge_metrics(step.episodes)


def hearing(run: Run[Any]) -> JudgeContext:
    heard = JudgeContext(run.config.home / "verdicts", run.interrupt, _ask_model)
    # Adding up rewards takes less time than sending them anywhere.
    if run.cluster and run.config.judge and resolve(run.config.judge)[0] is not OutcomeJudge:
        heard.spread = partial(shards.score_groups, run.cluster, run.config.judge)
    return heard


def _ask_model(*question: Any) -> list[Any]:
    from components.sampling.frozen import ask_model

    return ask_model(*question)
