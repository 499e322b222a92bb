"""A barrier that keeps a sampler's batches independent of timing.

The composition of a batch changes floating-point rounding, and so it can change a sampled token.
Requests are therefore held back until every running episode has either made one or ended. A
seeded run on a CPU then repeats bit for bit, however long its envs and tools take.
"""

import asyncio
from collections.abc import Coroutine, Iterable
from contextvars import ContextVar
from typing import Any, TypeVar

from components.common.together import together

Result = TypeVar("Result")

# An episode may make several requests at once, from tasks that start a moment apart. The barrier
# opens only after this many turns of the event loop have brought no new request.
_QUIET_TURNS = 3


class _Barrier:
    def __init__(self, episodes: int) -> None:
        self._running = set(range(episodes))
        self._busy = set(self._running)  # The running episodes that have not made a request yet.
        self._requests = 0
        self._opening = False
        self._opened = asyncio.Event()

    async def wait(self, episode: int) -> None:
        self._requests += 1
        self._arrive(episode)
        await self._opened.wait()

    def leave(self, episode: int) -> None:
        self._running.remove(episode)
        self._arrive(episode)

    def _arrive(self, episode: int) -> None:
        self._busy.discard(episode)
        if self._requests and not self._busy and not self._opening:
            self._opening = True
            self._open_when_quiet(0, 0)

    def _open_when_quiet(self, seen: int, quiet: int) -> None:
        quiet = quiet + 1 if self._requests == seen else 0
        if quiet < _QUIET_TURNS:
            asyncio.get_running_loop().call_soon(self._open_when_quiet, self._requests, quiet)
            return
        self._opened.set()
        self._opened, self._busy = asyncio.Event(), set(self._running)
        self._requests, self._opening = 0, False


# The barrier and the number of the episode that the current task belongs to.
_current: ContextVar[tuple[_Barrier, int] | None] = ContextVar("lockstep", default=None)


async def in_lockstep(episodes: Iterable[Coroutine[Any, Any, Result]]) -> list[Result]:
    """Runs the coroutines concurrently, behind one barrier. None may wait for another."""
    coroutines = list(episodes)
    barrier = _Barrier(len(coroutines))

    async def run(number: int, coroutine: Coroutine[Any, Any, Result]) -> Result:
        _current.set((barrier, number))
        result = await coroutine
        barrier.leave(number)
        return result

    return await together(run(*numbered) for numbered in enumerate(coroutines))


async def wait_for_batch() -> None:
    """Waits at the current episode's barrier. Outside `in_lockstep` it returns at once."""
    if current := _current.get():
        barrier, number = current
        await barrier.wait(number)
