"""The base class of envs in which several models work together."""

import random
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from components.common.messages import Message
from components.envs.base import BaseEnv
from components.types import ChatModel, JudgeContext, Problem, Turn

# Maps a role to its reward. None means that the work could not be judged, and is not trained on.
Rewards = dict[str, float | None]


@dataclass(frozen=True)
class Member:
    """One model of a team during one attempt. It records each of its replies as a turn."""

    model: ChatModel
    turns: list[Turn] = field(default_factory=list)

    async def say(self, messages: Sequence[Message], choices: Sequence[str] | None = None) -> str:
        reply = await self.model.reply(messages, choices=choices)
        self.turns.append(reply.turn())
        return reply.text


class Workflow(BaseEnv):
    metric: ClassVar[str] = "reward"
    default_agent: ClassVar[str] = "components.agents.team.TeamAgent"

    max_turns: int = 1  # Unused, since a workflow decides its own turns.

    def instructions(self) -> str:
        return ""

    @abstractmethod
    def roles(self) -> tuple[str, ...]:
        """Returns the roles. The first role's reward must be that of the team's final work."""

    @abstractmethod
    async def play(self, problem: Problem, team: Mapping[str, Member], rng: random.Random) -> Any:
        """Plays one attempt, and returns whatever `rewards` needs to know about it."""

    @abstractmethod
    def rewards(self, results: Sequence[Any], context: JudgeContext) -> list[Rewards]:
        """Scores the results of a whole batch, so that judges can be asked concurrently."""
