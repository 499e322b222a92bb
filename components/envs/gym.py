"""An adapter for Gymnasium envs with discrete or text actions, and FrozenLake on random maps."""

import random
from contextlib import closing
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import gymnasium
import numpy as np
from gymnasium import spaces
from pydantic import Field, PositiveInt, model_validator
from scipy import ndimage

from components.common.errors import RollforgeError
from components.envs.base import Env, Step
from components.types import Problem


class GymEnv(Env):
    """A problem is a seed for `reset`."""

    # The id for `gymnasium.make`. `module:Name-v0` imports your module first.
    id: str = Field(min_length=1)
    options: dict[str, Any] = Field({})  # Further arguments of `gymnasium.make`.
    # A name for each discrete action. None uses their numbers.
    actions: tuple[str, ...] | None = None
    # The instructions. If empty, they list the actions. `model=tiny` is shown none.
    system_prompt: str = ""
    # The model sees the observation's value as text, or the env's own `ansi` rendering.
    observation: Literal["value", "ansi"] = "value"
    success_above: float = 0.0  # A higher return is a success, unless `info` has `is_success`.
    invalid_penalty: float = 0.1  # The penalty for text that is outside the action space.
    max_turns: PositiveInt = 20

    @model_validator(mode="after")
    def _check(self) -> Self:
        with closing(self.make()) as made:
            space, modes = made.action_space, made.metadata.get("render_modes", ())
        if self.observation == "ansi" and "ansi" not in modes:
            raise ValueError(f"{self.id} has no ansi rendering; take observation=value")
        if not isinstance(space, spaces.Discrete | spaces.Text):
            raise ValueError(f"the actions of {self.id} are {space}, and not discrete or text")
        count = int(space.n) if isinstance(space, spaces.Discrete) else 0
        if self.actions is not None and not len(set(self.actions)) == len(self.actions) == count:
            raise ValueError(f"actions must be {count} distinct names, one for each action")
        return self

    def instructions(self) -> str:
        names = self.choices()
        return self.system_prompt or (f"Reply with one of: {', '.join(names)}." if names else "")

    def draw(self, rng: random.Random) -> Problem:
        seed = str(rng.getrandbits(31))
        return Problem(f"seed-{seed}", seed)

    def start(self, problem: Problem) -> "GymGame":
        return GymGame(self, self.make(), int(problem.text))

    def choices(self) -> tuple[str, ...] | None:
        if self.actions or not isinstance(space := self._space, spaces.Discrete):
            return self.actions
        return tuple(str(space.start + at) for at in range(space.n))

    def modules(self) -> list[str]:
        with closing(self.make()) as made:
            return [type(made.unwrapped).__module__, *self.id.split(":")[:-1]]

    def warnings(self) -> list[str]:
        rng, found = random.Random(0), []
        problems = list({problem.id: problem for problem in map(self.draw, [rng] * 40)}.values())
        if len({self.start(problem).observe() for problem in problems}) < len(problems):
            found.append(f"starts of {self.id} repeat, so held-out ones are not new to the model")
        games = [self._play_randomly(p, rng) for p in problems[:16] if self.choices()]
        if games and all(steps[-1].success for steps in games):
            found.append(f"random replies solve {self.id} every time; raise env.success_above")
        only_losses = all(step.reward < 0 and not step.success for steps in games for step in steps)
        if games and self.success_above >= 0 and only_losses:
            found.append(
                f"random replies earn only negative rewards in {self.id}. If it has no others, "
                "nothing counts as solved until you lower env.success_above"
            )
        if "\x1b[" in self.start(problems[0]).observe():
            found.append(f"{self.id} is drawn with terminal colours, which a model sees as codes")
        if isinstance(space := self._space, spaces.Text) and " " not in space.character_set:
            found.append(f"the actions of {self.id} allow no space, so a reply with one is invalid")
        return found

    def _play_randomly(self, problem: Problem, rng: random.Random) -> list[Step]:
        with closing(self.start(problem)) as game:
            steps = [game.act(self.random_reply(rng))]
            while len(steps) < self.max_turns and not steps[-1].done:
                steps.append(game.act(self.random_reply(rng)))
        return steps

    def make(self, **options: Any) -> Any:
        shown: dict[str, Any] = {"render_mode": "ansi"} if self.observation == "ansi" else {}
        try:
            return gymnasium.make(self.id, **shown | self.options | options)
        except Exception as error:  # An env may raise anything for a bad option.
            raise RollforgeError(f"env.id={self.id}: {type(error).__name__}: {error}") from error

    @cached_property
    def _space(self) -> Any:
        with closing(self.make()) as made:
            return made.action_space


class GymGame:
    def __init__(self, settings: GymEnv, made: Any, seed: int) -> None:
        self._settings, self._made, self._return = settings, made, 0.0
        self._seen = made.reset(seed=seed)[0]

    def observe(self) -> str:
        if self._settings.observation == "ansi":
            return str(self._made.render()).strip("\n")
        return _text(self._seen)

    def state(self) -> str:
        return self.observe()

    def act(self, reply: str) -> Step:
        settings, space = self._settings, self._made.action_space
        action: Any = reply.strip()
        if isinstance(space, spaces.Discrete):
            action = space.start + settings.actions.index(reply) if settings.actions else reply
            action = int(action)
        elif not space.contains(action):
            return Step(-settings.invalid_penalty, done=False, success=False, valid=False)
        self._seen, reward, terminated, truncated, info = self._made.step(action)
        self._return += float(reward)
        success = info.get("is_success", self._return > settings.success_above)
        return Step(float(reward), bool(terminated or truncated), bool(success))

    def close(self) -> None:
        self._made.close()


class FrozenLakeEnv(GymEnv):
    """A problem is a solvable map, with its start and goal in random cells."""

    partial_credit: ClassVar[bool] = False

    id: str = "FrozenLake-v1"
    options: dict[str, Any] = Field({"is_slippery": False})
    actions: tuple[str, ...] | None = ("Left", "Down", "Right", "Up")
    # The instructions. `model=tiny` is shown none.
    system_prompt: str = "Walk from P to G, and avoid the holes, H. Reply with one move."
    max_turns: PositiveInt = 8
    size: int = Field(4, ge=3, le=16)  # The side of the square map.
    holes: float = Field(0.2, ge=0, le=0.5)  # The chance that a cell is a hole.

    def draw(self, rng: random.Random) -> Problem:
        while True:
            cells = ["H" if rng.random() < self.holes else "F" for _ in range(self.size**2)]
            start, goal = rng.sample(range(len(cells)), 2)
            cells[start], cells[goal] = "S", "G"
            grid = np.array(cells).reshape(self.size, self.size)
            regions = ndimage.label(grid != "H")[0].flatten()
            if regions[start] == regions[goal]:
                text = "/".join(map("".join, grid))
                return Problem(text, text)

    def may_wait(self) -> bool:
        return type(self) is not FrozenLakeEnv  # A user's subclass may.

    def start(self, problem: Problem) -> GymGame:
        return _Lake(self, self.make(desc=problem.text.split("/")), 0)


class _Lake(GymGame):
    def observe(self) -> str:
        """Draws the map here, because Gymnasium marks the player with terminal colours."""
        grid = np.where(self._made.unwrapped.desc == b"H", "H", "_")
        grid[self._made.unwrapped.desc == b"G"] = "G"
        grid.flat[self._seen] = "P"
        return "\n".join(map("".join, grid))


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{key}: {_text(member)}" for key, member in value.items())
    if isinstance(value, np.ndarray | np.floating):
        return str(
            np.round(value.astype(float), 3).tolist() if value.dtype.kind == "f" else value.tolist()
        )
    return ", ".join(map(_text, value)) if isinstance(value, tuple) else str(value)
