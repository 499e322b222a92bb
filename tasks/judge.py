"""Score a step's episodes."""

from components.episode import turn_table
from components.errors import RollforgeError
from components.judges import judge_episodes
from components.learning.metrics import rollout_metrics
from tasks.stage import step_task
from tasks.step import Step
from tasks.targets import build


@step_task(retry=True)
def judge(step: Step) -> None:
    with step.timed("judge"):
        step.episodes = judge_episodes(build(step.run.config.judge), step.episodes)
        step.turns = turn_table(step.episodes)
        if step.turns.is_empty():
            raise RollforgeError(f"the judge failed on every episode of step {step.number}")
        step.metrics |= rollout_metrics(step.episodes, step.turns)
