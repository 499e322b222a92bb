"""A barrier that gathers requests into batches, and keeps those batches independent of timing.

The composition of a batch changes floating-point rounding, and so it can change a sampled token.
Requests are therefore held back until every running episode has either made one or ended. A
seeded run on a CPU then repeats bit for bit, however long its envs and tools take.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Coroutine, Iterable
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from components.common.together import together
from components.types import Completion, Request

log = logging.getLogger(__name__)

Result = TypeVar("Result")
Generate = Callable[[list[Request]], list[Completion]]
Waiting = tuple[Request, asyncio.Future[Completion]]

# An episode may make several requests at once, from tasks that start a moment apart. The barrier
# opens only after this many turns of the event loop have brought no new request.
_QUIET_TURNS = 3


class Barrier:
    """With no episodes to wait for, it opens as soon as requests stop arriving."""

    def __init__(self, episodes: int = 0) -> None:
        self._running = set(range(episodes))
        self._busy = set(self._running)  # The running episodes that have not made a request yet.
        self._batches: dict[Generate, list[Waiting]] = defaultdict(list)
        self._quiet = 0  # The turns of the event loop since the last request.
        self._opening = False
        self._waits: tuple[float, float] | None = None
        self._timer: asyncio.TimerHandle | None = None

    def allow_for_http(self, settle_seconds: float, patience_seconds: float) -> None:
        """For episodes that a user's code plays from other threads, with requests over HTTP.

        The barrier then opens `settle_seconds` after the last arrival. Such episodes may also wait
        for each other, as on a semaphore. So if none arrives for `patience_seconds`, the barrier
        gives up lockstep for the rest of its batch.
        """
        self._waits = self._waits or (min(settle_seconds, patience_seconds), patience_seconds)

    def submit(
        self, episode: int, generate: Generate, request: Request
    ) -> asyncio.Future[Completion]:
        """Adds the request to the batch that `generate` is called with when the barrier opens."""
        future = asyncio.get_running_loop().create_future()
        self._batches[generate].append((request, future))
        self._quiet = 0
        self._arrive(episode)
        return future

    def leave(self, episode: int) -> None:
        self._running.remove(episode)
        self._arrive(episode)

    def _arrive(self, episode: int) -> None:
        self._busy.discard(episode)
        if self._batches and self._waits:
            if self._timer:
                self._timer.cancel()
            seconds = self._waits[bool(self._busy)]
            self._timer = asyncio.get_running_loop().call_later(seconds, self._open_after_waiting)
        elif self._batches and not self._busy and not self._opening:
            self._opening = True
            self._open_when_quiet()

    def _open_when_quiet(self) -> None:
        if self._quiet < _QUIET_TURNS:
            self._quiet += 1
            asyncio.get_running_loop().call_soon(self._open_when_quiet)
        else:
            self._open()

    def _open_after_waiting(self) -> None:
        if self._busy and self._waits and self._waits[1]:
            _warn_of_giving_up(self._waits[1])
            self._waits = 0, 0
        self._open()

    def _open(self) -> None:
        self._busy, self._opening = set(self._running), False
        for generate, batch in self._batches.items():
            _answer(generate, [(request, future) for request, future in batch if not future.done()])
        self._batches.clear()


@cache
def _warn_of_giving_up(seconds: float) -> None:
    log.warning(
        "an episode kept the others waiting for agent.lockstep_seconds=%g, so they went on without "
        "it, and this run may not repeat exactly. If episodes wait for each other, as on a lock, "
        "set agent.lockstep_seconds=0",
        seconds,
    )


def _answer(generate: Generate, batch: list[Waiting]) -> None:
    try:
        completions = generate([request for request, _ in batch])
    except Exception as error:
        for _, future in batch:
            future.set_exception(error)
    else:
        for (_, future), completion in zip(batch, completions, strict=True):
            future.set_result(completion)


# The barrier and the number of the episode that the current task belongs to.
current_episode: ContextVar[tuple[Barrier, int]] = ContextVar("lockstep")


async def in_lockstep(episodes: Iterable[Coroutine[Any, Any, Result]]) -> list[Result]:
    """Runs the coroutines concurrently, behind one barrier. None may wait for another."""
    coroutines = list(episodes)
    barrier = Barrier(len(coroutines))

    async def run(number: int, coroutine: Coroutine[Any, Any, Result]) -> Result:
        current_episode.set((barrier, number))
        result = await coroutine
        barrier.leave(number)
        return result

    return await together(run(*numbered) for numbered in enumerate(coroutines))
