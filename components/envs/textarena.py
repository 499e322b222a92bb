"""An adapter for TextArena's single-player games."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, PositiveInt

from components.common.errors import RollforgeError
from components.common.seeds import derive_seed
from components.common.settings import suggest
from components.envs.base import Env, Step
from components.envs.libraries import blamed_on, draw_until_it_works, require
from components.types import Problem

_SAMPLED_OPENINGS = 64
_FORFEIT = -1.0  # The library's default reward for a game that invalid moves ended.
_global_random = threading.Lock()


class TextArenaEnv(Env):
    """A problem is a seed for `reset`. Seeds that open alike have one id, unless most do."""

    metric: ClassVar[str] = "reward"

    id: str = Field(min_length=1)  # The id of a single-player game, such as `Blackjack-v0`.
    options: dict[str, Any] = Field({})  # Further arguments of `textarena.make`.
    # The only replies that the model may give. None allows free text.
    actions: tuple[str, ...] | None = Field(None, min_length=1)
    # Further instructions. A game explains its own rules in its first observation.
    system_prompt: str = ""
    max_turns: PositiveInt = 100

    def instructions(self) -> str:
        return self.system_prompt

    def choices(self) -> tuple[str, ...] | None:
        return self.actions

    def check_ready(self) -> None:
        self.draw(random.Random(0))

    def draw(self, rng: random.Random) -> Problem:
        problem = self._by_opening(rng)
        return problem if self._openings_differ else Problem(f"seed-{problem.text}", problem.text)

    def start(self, problem: Problem) -> "TextArenaGame":
        return TextArenaGame(self, int(problem.text))

    def modules(self) -> list[str]:
        made = self.make()
        while hasattr(made, "env"):
            made = made.env
        return [type(made).__module__]

    def warnings(self) -> list[str]:
        if self._openings_differ:
            return []
        return [
            f"most games of {self.id} open alike, so its problems are told apart by seed alone, "
            "and a held-out one may be the same puzzle as a training one"
        ]

    def make(self) -> Any:
        registration = require("textarena.envs.registration", "textarena", "env=textarena")
        if self.id not in registration.ENV_REGISTRY:
            listed = (name for name in registration.ENV_REGISTRY if name.endswith("-v0"))
            raise RollforgeError(f"env.id={self.id}: unknown game; {suggest(self.id, listed)}")
        with blamed_on(f"env.id={self.id}"):
            return registration.make(self.id, **self.options)

    def _by_opening(self, rng: random.Random) -> Problem:
        def problem() -> Problem:
            seed = rng.getrandbits(31)
            return Problem(f"{derive_seed(TextArenaGame(self, seed).observe()):016x}", str(seed))

        return draw_until_it_works(problem, f"env.id={self.id}")

    @cached_property
    def _openings_differ(self) -> bool:
        """If they do not, the game hides its puzzle, or it has very few."""
        rng = random.Random(0)
        openings = {self._by_opening(rng).id for _ in range(_SAMPLED_OPENINGS)}
        return len(openings) > _SAMPLED_OPENINGS // 2


class TextArenaGame:
    def __init__(self, settings: TextArenaEnv, seed: int) -> None:
        self._states: Any = random.Random(seed).getstate(), np.random.RandomState(seed).get_state()
        with self._own_random():
            self._made = settings.make()
            try:
                self._made.reset(num_players=1, seed=seed)
                if (players := self._made.state.num_players) != 1:  # A few ignore the argument.
                    raise ValueError(f"it has {players} players")
            except (AssertionError, ValueError) as error:
                if "player" not in str(error).lower():
                    raise
                raise RollforgeError(
                    f"env.id={settings.id}: only single-player games can be played: {error}"
                ) from error
            self._seen = self._observation()

    def observe(self) -> str:
        return self._seen

    def act(self, reply: str) -> Step:
        """A game gives its reward only at its end."""
        with self._own_random():
            done, _ = self._made.step(reply.rpartition("</think>")[2].strip())
            if not done:
                self._seen = self._observation()
                return Step(0.0, done=False, valid=not getattr(self._made.state, "error_count", 0))
            rewards, players = self._made.close()
        reward, valid = rewards[0], not players[0]["invalid_move"]
        if not valid and isinstance(reward, str):  # A few games swap the reward and the reason.
            reward = _FORFEIT
        return Step(reward, done=True, success=reward >= 1, valid=valid)

    def _observation(self) -> str:
        """Wrappers give text. A game whose id ends in -raw gives the messages that are new."""
        seen = self._made.get_observation()[1]
        if isinstance(seen, str):
            return seen
        return "\n".join(str(text) for sender, text, _ in seen if sender != 0)

    @contextmanager
    def _own_random(self) -> Iterator[None]:
        """Games draw from the global generators, so they take turns, each with its own states."""
        with _global_random:
            outside = _swap_random(self._states)
            try:
                yield
            finally:
                self._states = _swap_random(outside)


def _swap_random(states: Any) -> Any:
    before = random.getstate(), np.random.get_state()
    random.setstate(states[0])
    np.random.set_state(states[1])
    return before
