"""The base classes of environments."""

import random
from abc import abstractmethod
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Protocol, Self

from components.common.errors import RollforgeError
from components.common.settings import Settings
from components.envs.listing import Listing, Split, list_problems
from components.io.bad_records import BadRecord
from components.types import POLICY, ChatModel, Episode, Problem


@dataclass(frozen=True, slots=True)
class Step:
    reward: float
    done: bool
    success: bool = False
    valid: bool = True


class Game(Protocol):
    """One problem that is being played. Each method may be sync or async. Three are optional:

    `state()` returns a key that is equal for equal situations, or None. GiGPO groups turns by it.
    `choices()` returns the replies that are allowed now.
    `close()` is called when the episode ends, however it ends.
    """

    def observe(self) -> str | Awaitable[str]:
        """Returns the text that the model is shown."""

    def act(self, reply: str) -> Step | Awaitable[Step]: ...


class BaseEnv(Settings):
    """A family of problems. Its fields are its settings."""

    metric: ClassVar[str] = "solve_rate"  # Or "reward", or the name of what `measure` returns.
    # If true and no policy solves anything, a run reports the mean reward in place of 0% solved.
    partial_credit: ClassVar[bool] = False
    own_splits: ClassVar[bool] = False  # True if `draw_from` keeps the splits apart.
    default_agent: ClassVar[str] = "components.agents.game.GameAgent"  # Used if none is configured.

    max_turns: int  # The most replies in one episode.

    @abstractmethod
    def instructions(self) -> str:
        """Returns the system prompt."""

    def draw(self, rng: random.Random) -> Problem:
        """Returns a random problem of any split. An env that lists its problems needs none."""
        raise RollforgeError(f"env: {type(self).__name__} must define draw, or problems_of")

    def problems_of(self, split: Split) -> Sequence[Problem] | None:
        """Returns the env's own list for a split, if it has one. The others are cut from train."""
        return None

    @cached_property
    def listing(self) -> Listing | None:
        """The problems of each split, or None if they are generated."""
        return list_problems(self)

    def calls_tools(self) -> bool:
        """Whether the chat template must render tools."""
        return False

    def may_wait(self) -> bool:
        """If false, its methods are known to return at once, so they are called with no thread."""
        return True

    def max_concurrent(self) -> int | None:
        """Returns how many episodes can be open at once, if a server's capacity limits that."""
        return None

    def roles(self) -> tuple[str, ...]:
        """Returns the names of the roles that models play."""
        return (POLICY,)

    def check_ready(self) -> None:
        """Raises RollforgeError if the machine lacks something that this env needs."""

    def all_problems(self) -> Sequence[Problem] | None:
        """Returns every problem if there is a fixed list, or None if they are generated."""
        return None

    def draw_from(self, split: Split, rng: random.Random) -> Problem:
        """Returns a problem of `split` if `own_splits` is set. Otherwise the caller filters."""
        return self.draw(rng)

    def draw_nth(self, split: Split, rng: random.Random, place: int) -> Problem:
        """Returns the problem at `place` in a bank or a step. Override it to fix their mix."""
        return self.draw_from(split, rng)

    def measure(self, episode: Episode) -> float:
        return episode.env_return if self.metric == "reward" else float(episode.success)

    def category_of(self, problem_id: str) -> str | None:
        """If problems have categories, the score is the unweighted mean of the categories' own."""
        return None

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

    def trivial_policies(self) -> dict[str, ChatModel]:
        """Returns the env's own baselines that learn nothing, by name. Its agent plays them."""
        return {}

    def subsets(self, episode: Episode) -> list[str]:
        """Names the parts of a bank that hold this episode's problem. Each is also scored alone."""
        return []

    def read_problems(self, path: Path) -> Sequence[Problem | BadRecord]:
        raise RollforgeError(f"bank={path}: {type(self).__name__} cannot read problems from files")

    def warnings(self) -> list[str]:
        """Returns a message for each setting that is allowed but likely to spoil training."""
        return []


class Env(BaseEnv):
    """An env whose problems are games: the model observes and replies. `start` may be async."""

    partial_credit: ClassVar[bool] = True

    @abstractmethod
    def start(self, problem: Problem) -> Game | Awaitable[Game]: ...

    def random_reply(self, rng: random.Random) -> str:
        """Returns a random well-formed reply, for the random baseline."""
        return rng.choice(self.choices() or ("",))

    def choices(self) -> tuple[str, ...] | None:
        """Returns the only replies that are allowed, or None for free text or a game's own."""
        return None


class GoldPathEnv(BaseEnv):
    """An env that can solve its own problems, so that `collect.source=scripted` can make logs."""

    @abstractmethod
    def gold_path(self, problem: Problem) -> Sequence[str]:
        """Returns the replies that win `problem`, in order."""
