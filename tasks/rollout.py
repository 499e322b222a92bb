"""Play fresh training problems with the policy."""

from tasks.overlap import Rollouts
from tasks.stage import step_task
from tasks.step import Step


@step_task(retry=True)
def rollout(step: Step, rollouts: Rollouts) -> None:
    with step.timed("rollout"):
        step.episodes, metrics = rollouts.take(step.number)
    step.metrics |= metrics
    step.metrics["rollout/staleness"] = step.number - 1 - step.episodes[0].policy_version
