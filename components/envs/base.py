"""What an agent needs of an environment."""

import random
from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from components.errors import RollforgeError
from components.settings import Settings


@dataclass(frozen=True, slots=True)
class Problem:
    id: str  # Equal for problems that are the same in substance. It decides the split.
    text: str  # All that `Env.start` needs.


@dataclass(frozen=True, slots=True)
class Step:
    reward: float
    done: bool
    success: bool
    valid: bool = True


class Game(Protocol):
    """One problem being played."""

    def observe(self) -> str:
        """What the policy is shown."""

    def state(self) -> str | None:
        """A key that is equal for equal situations, or None. GiGPO compares turns by it."""

    def act(self, reply: str) -> Step: ...


class Env(Settings):
    """A family of problems. Its fields are its settings."""

    max_turns: int

    @abstractmethod
    def instructions(self) -> str:
        """The system prompt."""

    @abstractmethod
    def draw(self, rng: random.Random) -> Problem:
        """A random problem, of any split."""

    @abstractmethod
    def start(self, problem: Problem) -> Game: ...

    @abstractmethod
    def random_reply(self, rng: random.Random) -> str:
        """A well-formed reply chosen blindly, for the random baseline."""

    def choices(self) -> tuple[str, ...] | None:
        """The only replies allowed, or None for free text."""
        return None

    def admits(self, problem: Problem, step: int) -> bool:
        """Whether the difficulty schedule lets training use `problem` at `step`."""
        return True

    def for_scoring(self) -> "Env":
        """The same game, less whatever only shapes rewards and costs time."""
        return self

    def read_problems(self, path: Path) -> list[Problem]:
        raise RollforgeError(f"bank={path}: {type(self).__name__} cannot read problems from files")

    def warnings(self) -> list[str]:
        """What is allowed in these settings but likely to spoil training."""
        return []
