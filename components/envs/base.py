"""The base classes of environments."""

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
    return await value if isinstance(value, Awaitable) else value


@dataclass(frozen=True, slots=True)
class Step:
    reward: float
    done: bool
    success: bool
    valid: bool = True


class Game(Protocol):
    """One problem that is being played. Each method may be sync or async."""

    def observe(self) -> str | Awaitable[str]:
        """Returns the text that the model is shown."""

    def state(self) -> str | Awaitable[str | None] | None:
        """Returns a key that is equal for equal situations, or None. GiGPO groups turns by it."""

    def act(self, reply: str) -> Step | Awaitable[Step]: ...


class BaseEnv(Settings):
    """A family of problems. Its fields are its settings."""

    metric: ClassVar[str] = "solve_rate"  # The name of the score that `measure` returns.
    own_splits: ClassVar[bool] = False
    default_agent: ClassVar[str] = "components.agents.game.GameAgent"  # Used if none is configured.
    calls_tools: ClassVar[bool] = False  # True if the chat template must render tools.

    max_turns: int

    @abstractmethod
    def instructions(self) -> str:
        """Returns the system prompt."""

    @abstractmethod
    def draw(self, rng: random.Random) -> Problem:
        """Returns a random problem of any split."""

    def roles(self) -> tuple[str, ...]:
        """Returns the names of the roles that models play."""
        return (POLICY,)

    def check_ready(self) -> None:
        """Raises RollforgeError if the machine lacks something that this env needs."""

    def all_problems(self) -> list[Problem] | None:
        """Returns every problem if there is a fixed list, or None if they are generated."""
        return None

    def draw_from(self, split: Split, rng: random.Random) -> Problem:
        """Returns a problem of `split` if `own_splits` is set. Otherwise the caller filters."""
        return self.draw(rng)

    def has_baseline(self) -> bool:
        """Whether random replies can play this env."""
        return False

    def measure(self, episode: Episode) -> float:
        return float(episode.success)

    def files(self) -> list[Path]:
        """Returns the files that the problems come from. Their contents go into cache keys."""
        return []

    def modules(self) -> list[str]:
        """Returns any modules that the env loads dynamically. Their code goes into cache keys."""
        return []

    def admits(self, problem: Problem, step: int) -> bool:
        """Whether the difficulty schedule lets training use `problem` at `step`."""
        return True

    def for_scoring(self) -> Self:
        """Returns the env to evaluate in, without slow settings that only shape rewards."""
        return self

    def read_problems(self, path: Path) -> Sequence[Problem | BadRecord]:
        raise RollforgeError(f"bank={path}: {type(self).__name__} cannot read problems from files")

    def warnings(self) -> list[str]:
        """Returns a message for each setting that is allowed but likely to spoil training."""
        return []


class Env(BaseEnv):
    """An env whose problems are games: the model observes and replies. `start` may be async."""

    @abstractmethod
    def start(self, problem: Problem) -> Game | Awaitable[Game]: ...

    def random_reply(self, rng: random.Random) -> str:
        """Returns a random well-formed reply, for the random baseline."""
        return rng.choice(self.choices() or ("",))

    def has_baseline(self) -> bool:
        return self.choices() is not None or type(self).random_reply is not Env.random_reply

    def choices(self) -> tuple[str, ...] | None:
        """Returns the only replies that are allowed, or None for free text."""
        return None
