"""Calls users' envs, rewards and agents: many at once, and each under a time limit.

with limited_by(PlayLimits()):       # Around a batch.
    async with supervised():         # Around an episode.
        step = await call(game.act, reply)
"""

import asyncio
import inspect
import logging
import re
import time
import traceback
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, ClassVar

from pydantic import Field, PositiveFloat, PositiveInt

from components.common.interrupt import may_be_cut_short
from components.common.settings import Settings
from components.common.threads import UserThread, on_user_loop

log = logging.getLogger(__name__)

# This is how `signal`, `sqlite3` and `math_verify` refuse to work in another thread.
_WRONG_THREAD = re.compile("main thread|same thread|threaded environment")
_main_thread_only: set[Any] = set()  # The code of the functions that have refused so.


class PlayLimits(Settings):
    not_in_cache_key: ClassVar[tuple[str, ...]] = (
        "timeout_seconds",
        "max_failed_share",
        "concurrency",
    )

    timeout_seconds: PositiveFloat = 600  # How long an episode may go without asking the model.
    max_failed_share: float = Field(0.5, ge=0, le=1)  # Of one step's episodes, or one bank's.
    concurrency: PositiveInt = 64  # Calls at once. At 1, sync code runs in the run's own thread.


class Hung(Exception):
    def __init__(self, seconds: float, frames: Sequence[traceback.FrameSummary]) -> None:
        super().__init__(f"it did nothing for rollout.timeout_seconds={seconds:g}")
        self.frames = frames


class Supervisor:
    """One episode's thread and clock. As a context manager, it stops the clock for a wait."""

    def __init__(self) -> None:
        self.thread = UserThread()
        self.model_error: BaseException | None = None  # A sampler's error is not the episode's.
        self._waits, self._busy_since = 0, time.monotonic()

    def __enter__(self) -> None:
        self._waits += 1

    def __exit__(self, _kind: Any, error: BaseException | None, _traceback: Any) -> None:
        self._waits, self._busy_since = self._waits - 1, time.monotonic()
        self.model_error = error or self.model_error

    def busy_seconds(self) -> float:
        return 0.0 if self._waits else time.monotonic() - self._busy_since


_batch: ContextVar[tuple[PlayLimits, asyncio.Semaphore]] = ContextVar("batch")
_supervisor: ContextVar[Supervisor] = ContextVar("supervisor")


@contextmanager
def limited_by(limits: PlayLimits) -> Iterator[None]:
    token = _batch.set((limits, asyncio.Semaphore(limits.concurrency)))
    try:
        yield
    finally:
        _batch.reset(token)


@asynccontextmanager
async def supervised() -> AsyncIterator[Supervisor]:
    """Cancels its body and raises `Hung` if that is busy for too long. Use it in a new task."""
    supervisor, loop = Supervisor(), asyncio.get_running_loop()
    seconds = _batch.get()[0].timeout_seconds
    _supervisor.set(supervisor)
    may_be_cut_short.set(True)
    timer: asyncio.TimerHandle

    def check() -> None:
        nonlocal timer
        if (left := seconds - supervisor.busy_seconds()) > 0:
            timer = loop.call_later(left, check)
        else:
            deadline.reschedule(loop.time())

    timer = loop.call_later(seconds, check)
    try:
        async with asyncio.timeout(None) as deadline:
            yield supervisor
    except TimeoutError:
        if deadline.expired():
            raise Hung(seconds, supervisor.thread.abandoned_at) from None
        raise
    finally:
        timer.cancel()
        supervisor.thread.close()


def waiting() -> Supervisor:
    """`with waiting():` marks a wait for a model or for a turn, which is never a hang."""
    return _supervisor.get(None) or Supervisor()


async def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls a user's sync or async function, once fewer than `concurrency` others are running."""
    slots = _batch.get()[1]
    with waiting():
        await slots.acquire()
    try:
        return await call_now(function, *args, **kwargs)
    finally:
        slots.release()


async def call_now(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Works like `call`, but does not wait for its turn."""
    work, code = partial(function, *args, **kwargs), getattr(function, "__code__", type(function))
    is_alone = _batch.get()[0].concurrency == 1
    if is_alone or inspect.iscoroutinefunction(function) or code in _main_thread_only:
        result = work()
    else:
        try:
            result = await _supervisor.get().thread.run(work)
        except Exception as error:
            if not _WRONG_THREAD.search(str(error)):
                raise
            _main_thread_only.add(code)
            name = getattr(function, "__qualname__", type(function).__name__)
            log.warning("%s needs the main thread, so it is called in turn, with no timeout", name)
            result = work()
    return await on_user_loop(result) if inspect.isawaitable(result) else result


async def call_in_thread(function: Callable[..., Any], /, *args: Any) -> Any:
    """Works like `call_now`, for code that waits for the model, and so must not block its loop."""
    result = await _supervisor.get().thread.run(partial(function, *args))
    return await on_user_loop(result) if inspect.isawaitable(result) else result
