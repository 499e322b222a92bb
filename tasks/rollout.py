"""A step's episodes: fresh training problems played with the policy, or a swarm's batch."""

from typing import TYPE_CHECKING, Protocol

from tasks.runtime.stage import step_task
from tasks.step import Step

if TYPE_CHECKING:
    from tasks.player import Played


class Source(Protocol):
    def take(self, step: int) -> "Played": ...


@step_task(retry=True)
def rollout(step: Step, rollouts: Source) -> None:
    with step.timed("rollout"):
        step.episodes, metrics = rollouts.take(step.number)
    step.groups = len({episode.group for episode in step.episodes})
    step.metrics |= metrics | {"rollout/groups": step.groups}
    step.metrics["rollout/staleness"] = step.number - 1 - step.episodes[0].policy_version
