"""What an agent needs of an environment."""

import inspect
import random
from abc import abstractmethod
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal, Protocol, Self, TypeVar

from components.common.errors import RollforgeError
from components.common.settings import Settings
from components.io.bad_records import BadRecord
from components.types import POLICY, Episode, Problem

Split = Literal["train", "proxy", "held_out"]
Value = TypeVar("Value")


async def resolved(value: Value | Awaitable[Value]) -> Value:
    """Returns the result of a call to a method that may be sync or async."""
    return await value if inspect.isawaitable(value) else value


@dataclass(frozen=True, slots=True)
class Step:
    reward: float
    done: bool
    success: bool
    valid: bool = True


class Game(Protocol):
    """One problem being played."""

    def observe(self) -> str | Awaitable[str]:
        """What the policy is shown."""

    def state(self) -> str | Awaitable[str | None] | None:
        """A key that is equal for equal situations, or None. GiGPO compares turns by it."""

    def act(self, reply: str) -> Step | Awaitable[Step]: ...


class BaseEnv(Settings):
    """A family of problems. Its fields are its settings."""

    metric: ClassVar[str] = "solve_rate"  # The name of what `measure` gives.
    own_splits: ClassVar[bool] = False
    default_agent: ClassVar[str] = "components.agents.game.GameAgent"  # Unless `agent` names one.
    calls_tools: ClassVar[bool] = False  # True if the chat template must render tools.

    max_turns: int

    @abstractmethod
    def instructions(self) -> str:
        """The system prompt."""

    @abstractmethod
    def draw(self, rng: random.Random) -> Problem:
        """A random problem, of any split."""

    def roles(self) -> tuple[str, ...]:
        """Returns the names of the roles that models play."""
        return (POLICY,)

    def check_ready(self) -> None:
        """Raises RollforgeError if the machine lacks something that this env needs."""

    def all_problems(self) -> list[Problem] | None:
        """None if they are generated. From a list, a bank takes no more than there are."""
        return None

    def draw_from(self, split: Split, rng: random.Random) -> Problem:
        """With `own_splits`, a problem of that split. Otherwise a hash of its id decides."""
        return self.draw(rng)

    def has_baseline(self) -> bool:
        """Whether random replies can play it."""
        return False

    def measure(self, episode: Episode) -> float:
        return float(episode.success)

    def files(self) -> list[Path]:
        """Those whose contents decide its problems."""
        return []

    def modules(self) -> list[str]:
        """Those whose code decides its rules, and which it does not import by name."""
        return []

    def admits(self, problem: Problem, step: int) -> bool:
        """Whether the difficulty schedule lets training use `problem` at `step`."""
        return True

    def for_scoring(self) -> Self:
        """The same game, less whatever only shapes rewards and costs time."""
        return self

    def read_problems(self, path: Path) -> Sequence[Problem | BadRecord]:
        raise RollforgeError(f"bank={path}: {type(self).__name__} cannot read problems from files")

    def warnings(self) -> list[str]:
        """What is allowed in these settings but likely to spoil training."""
        return []


class Env(BaseEnv):
    """Its problems are games, played by observing and replying."""

    @abstractmethod
    def start(self, problem: Problem) -> Game | Awaitable[Game]: ...

    def random_reply(self, rng: random.Random) -> str:
        """A well-formed reply chosen blindly, for the random baseline."""
        return rng.choice(self.choices() or ("",))

    def has_baseline(self) -> bool:
        return self.choices() is not None or type(self).random_reply is not Env.random_reply

    def choices(self) -> tuple[str, ...] | None:
        """The only replies allowed, or None for free text."""
        return None
