"""The games as an env. Parameters, seeds and scoring follow cognitiveailab/neurosymbolic."""

from contextlib import closing
from dataclasses import dataclass
from typing import ClassVar, Literal, Self

from pydantic import Field, PositiveInt

from components.envs.base import Env, GoldPathEnv, Step
from components.envs.listing import Split
from components.envs.textworld.compact import compact
from components.envs.textworld.renumbered import DISTINCT_LISTS, RenumberedSorting
from components.envs.textworld.routine import RoutineChatModel
from components.envs.textworld.simulator import Simulator, State
from components.types import ChatModel, Problem


@dataclass(frozen=True)
class GameSpec:
    routine: tuple[str, ...]  # The patterns of `RoutineChatModel`.
    parameters: str = ""  # The library's defaults.
    uses_furniture: bool = True  # If false, compact text lists only what can be carried.


GAMES = {
    # Reading the problem earns half the score, and a wrong answer loses that. So never answer.
    "arithmetic": GameSpec(("(take|read) math problem",), uses_furniture=False),
    "sorting": GameSpec(("put .* in box", "take .*"), uses_furniture=False),
    "mapreader": GameSpec(("take coin", "put coin in box", "move .*")),
    "twc": GameSpec(
        ("open .*", "put .*", "take .*"),
        parameters="numLocations=1,numItemsToPutAway=1,includeDoors=0,limitInventorySize=0",
    ),
}

# The library's name for each split, and its first seed.
_FOLDS = {"train": ("train", 0), "proxy": ("dev", 10_000), "held_out": ("test", 20_000)}
_BANK_SIZE = 100
_STUCK_AFTER = 4  # This many equal actions in a row, with equal results, end a game.
_REDUNDANT = ("look around", "task")  # Gold paths open with these, which repeat the first prompt.


class TextWorldEnv(Env, GoldPathEnv):
    """A problem is a fold and a seed. An episode's return is the game's score, or 0 if it lost."""

    metric: ClassVar[str] = "reward"

    # Which of the paper's four games is played.
    game: Literal["arithmetic", "sorting", "mapreader", "twc"]
    # `full` is the game's own text. `compact` has about half of its tokens.
    observation: Literal["compact", "full"] = "compact"
    # How many seeds of the training fold are used. The paper takes 100.
    training_games: int = Field(1000, ge=1, le=10_000)
    max_turns: PositiveInt = 50  # The step limit in training. The recipe sets 8 to 16.
    scoring_turns: PositiveInt = 50  # The step limit on the proxy and held-out banks.

    def instructions(self) -> str:
        return ""  # A game states its task in its first observation.

    def may_wait(self) -> bool:
        return False

    def max_concurrent(self) -> int:
        """The histories of all open games must fit in the sampler's cache, or are read again."""
        return 32

    def check_ready(self) -> None:
        self.start(self.problems_of("train")[0]).close()

    def for_scoring(self) -> Self:
        return self.model_copy(update={"max_turns": self.scoring_turns})

    def problems_of(self, split: Split) -> list[Problem]:
        fold, first = _FOLDS[split]
        seeds = range(first, first + (self.training_games if split == "train" else _BANK_SIZE))
        return [Problem(f"{self.game}-{seed}", f"{fold} {seed}") for seed in seeds]

    def start(self, problem: Problem) -> "TextWorldGame":
        return TextWorldGame(self, self._simulator(problem, gold=False))

    def gold_path(self, problem: Problem) -> list[str]:
        with closing(self._simulator(problem, gold=True)) as simulator:
            return [action for action in simulator.gold_path if action not in _REDUNDANT]

    def trivial_policies(self) -> dict[str, ChatModel]:
        return {"routine": RoutineChatModel(GAMES[self.game].routine)}

    def describe(self, state: State) -> str:
        if self.observation == "full":
            return state.text.strip()
        return compact(state, GAMES[self.game].uses_furniture)

    def _simulator(self, problem: Problem, gold: bool) -> Simulator:
        fold, seed = problem.text.split()
        if (self.game, fold) == ("sorting", "train") and int(seed) >= DISTINCT_LISTS:
            return RenumberedSorting(int(seed), gold)
        return Simulator(self.game, GAMES[self.game].parameters, fold, int(seed), gold)


class TextWorldGame:
    def __init__(self, env: TextWorldEnv, simulator: Simulator) -> None:
        self._env, self._simulator = env, simulator
        self._history: list[tuple[str, str]] = []  # Each action, and the game's answer.

    def observe(self) -> str:
        task = "" if self._history else self._simulator.task
        return "\n".join(filter(None, [task, self._env.describe(self._simulator.state), ">"]))

    def choices(self) -> tuple[str, ...]:
        return self._simulator.state.actions

    def act(self, reply: str) -> Step:
        action, before = reply.rpartition("</think>")[2].strip(), self._simulator.state
        self._simulator.step(action)
        after = self._simulator.state
        self._history.append((action, after.text))
        is_stuck = self._history[-_STUCK_AFTER:] == [self._history[-1]] * _STUCK_AFTER
        return Step(
            reward=max(after.score, 0) - max(before.score, 0),
            done=after.is_over or is_stuck,
            success=after.score >= 1,
            valid=action in before.actions,
        )

    def close(self) -> None:
        self._simulator.close()
