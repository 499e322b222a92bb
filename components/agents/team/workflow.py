"""What a team's run needs of a workflow."""

import random
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from components.common.messages import Message
from components.envs.base import BaseEnv
from components.judges import JudgeContext
from components.types import Problem

Rewards = dict[str, float | None]  # By role. None: it could not be judged, and is not trained on.


@dataclass(frozen=True)
class Member:
    """One role in one episode."""

    client: Any  # An `openai.AsyncOpenAI` with the episode's base URL and key.
    options: dict[str, Any] = field(default_factory=dict)

    async def say(self, messages: Sequence[Message], choices: Sequence[str] | None = None) -> str:
        limited = {"structured_outputs": {"choice": list(choices)}} if choices else {}
        response = await self.client.chat.completions.create(
            model="policy", messages=messages, extra_body=limited, **self.options
        )
        return str(response.choices[0].message.content or "")


class Workflow(BaseEnv):
    max_turns: int = 1

    def instructions(self) -> str:
        return ""

    @abstractmethod
    def roles(self) -> tuple[str, ...]:
        """The first one's reward is that of the team's final work."""

    @abstractmethod
    async def play(self, problem: Problem, team: Mapping[str, Member], rng: random.Random) -> Any:
        """One episode. It gives whatever `rewards` needs."""

    @abstractmethod
    def rewards(self, results: Sequence[Any], context: JudgeContext) -> list[Rewards]:
        """Of a whole batch, so that judges can be asked together."""
