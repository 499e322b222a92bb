"""Opens a game so that its methods can be awaited, whether they are sync or async."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from components.common.user_code import call, call_now
from components.envs.base import Env, Step
from components.types import Problem

_CLOSING_SECONDS = 3  # What `close` is given after a fault or a stop.


class OpenGame:
    def __init__(self, env: Env, game: Any) -> None:
        self._env, self._game = env, game
        self._call = call if env.may_wait() else _call_directly

    async def observe(self) -> str:
        if not isinstance(shown := await self._call(self._game.observe), str):
            raise TypeError(f"{self._name}.observe must return text, and gave {shown!r:.60}")
        return shown

    async def state(self) -> str | None:
        state: str | None = await self._optional("state")
        return state

    async def choices(self) -> Sequence[str] | None:
        """This state's replies, or else the env's. None means free text."""
        own = await self._optional("choices")
        if own is not None and not len(own):
            raise ValueError(f"{self._name}.choices gave none, but the game is not done")
        return self._env.choices() if own is None else tuple(dict.fromkeys(map(str, own)))

    async def act(self, reply: str) -> Step:
        step: Step = await self._call(self._game.act, reply)
        if not hasattr(step, "done"):
            raise TypeError(f"{self._name}.act must return a Step, and gave {step!r:.60}")
        return step

    async def _optional(self, method: str) -> Any:
        found = getattr(self._game, method, None)
        return await self._call(found) if callable(found) else None

    @property
    def _name(self) -> str:
        return type(self._game).__name__


@asynccontextmanager
async def open_game(env: Env, problem: Problem) -> AsyncIterator[OpenGame]:
    """The game's `close`, if it has one, is called however the episode ends."""
    game: Any = await call(env.start, problem) if env.may_wait() else env.start(problem)
    run = call_now if env.may_wait() else _call_directly
    close = game.close if callable(getattr(game, "close", None)) else None
    try:
        yield OpenGame(env, game)
    except BaseException:
        with suppress(Exception):  # The first error is the one to report.
            async with asyncio.timeout(_CLOSING_SECONDS):
                if close:
                    await run(close)
        raise
    if close:
        await run(close)


async def _call_directly(method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return method(*args, **kwargs)
