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
from typing import Any

from pydantic import Field, PositiveFloat, PositiveInt

from components.common.interrupt import may_be_cut_short
from components.common.process_state import Need, need_of
from components.common.settings import Settings
from components.common.threads import (
    UserThread,
    on_main_thread,
    on_user_loop,
    replace_loop_if_blocked,
)

log = logging.getLogger(__name__)

# This is how `signal`, `sqlite3` and `math_verify` refuse to work in another thread.
_WRONG_THREAD = re.compile("main thread|same thread|threaded environment")
_main_thread_files: set[str] = set()  # The files whose code has refused so.


class PlayLimits(Settings):
    # An episode is set aside if it goes this long without asking the model or ending.
    timeout_seconds: PositiveFloat = 600
    # The run stops if more than this share of a step's or a bank's episodes fail.
    max_failed_share: float = Field(0.5, ge=0, le=1)
    # How many calls of your code run at once. At 1, sync code runs in the main thread.
    concurrency: PositiveInt = 64

    def cache_key_fields(self) -> list[str]:
        """Only a concurrency of 1 retrains, since code that is not thread-safe then differs."""
        unkeyed = {"timeout_seconds", "max_failed_share", "concurrency" * (self.concurrency > 1)}
        return [name for name in super().cache_key_fields() if name not in unkeyed]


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


class _Batch:
    def __init__(self, limits: PlayLimits) -> None:
        self.limits = limits
        self.needs: dict[Any, Need | None] = {}  # By a function's code.
        self._slots, self._queue = asyncio.Semaphore(limits.concurrency), asyncio.Lock()

    @asynccontextmanager
    async def turn(self, alone: bool) -> AsyncIterator[None]:
        """Holds one slot or, for a call that must be alone, all of them."""
        held = 0
        try:
            with waiting():
                async with self._queue:
                    while held < (self.limits.concurrency if alone else 1):
                        await self._slots.acquire()
                        held += 1
            yield
        finally:
            for _ in range(held):
                self._slots.release()


_batch: ContextVar[_Batch] = ContextVar("batch")
_supervisor: ContextVar[Supervisor] = ContextVar("supervisor")


@contextmanager
def limited_by(limits: PlayLimits) -> Iterator[None]:
    token = _batch.set(_Batch(limits))
    try:
        yield
    finally:
        _batch.reset(token)


@asynccontextmanager
async def supervised() -> AsyncIterator[Supervisor]:
    """Cancels its body and raises `Hung` if that is busy for too long. Use it in a new task."""
    supervisor, loop = Supervisor(), asyncio.get_running_loop()
    seconds = _batch.get().limits.timeout_seconds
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
            frames = supervisor.thread.abandoned_at or await replace_loop_if_blocked()
            raise Hung(seconds, frames) from None
        raise
    finally:
        timer.cancel()
        supervisor.thread.close()


def waiting() -> Supervisor:
    """`with waiting():` marks a wait for a model or for a turn, which is never a hang."""
    return _supervisor.get(None) or Supervisor()


async def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls a user's sync or async function, once fewer than `concurrency` others are running."""
    async with _batch.get().turn(alone=_need(function) is not None):
        return await call_now(function, *args, **kwargs)


async def call_now(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Works like `call`, but does not wait for its turn."""
    work = partial(function, *args, **kwargs)
    if inspect.iscoroutinefunction(function):
        result = work()
    elif _batch.get().limits.concurrency == 1 or _need(function) == "the main thread":
        result = await on_main_thread(work)
    else:
        try:
            result = await _supervisor.get().thread.run(work)
        except Exception as error:
            if not _WRONG_THREAD.search(str(error)):
                raise
            _main_thread_files.add(_file_of(function))
            _announce(function, "the main thread", f"it raised {type(error).__name__} in another")
            if inspect.ismethod(function):
                raise  # The call may have changed its game, so it cannot be made again.
            result = await on_main_thread(work)
    return await on_user_loop(result) if inspect.isawaitable(result) else result


def _need(function: Callable[..., Any]) -> Need | None:
    if _file_of(function) in _main_thread_files:
        return "the main thread"
    # Each game has its own bound methods, and perhaps closures, but they share their code.
    wrapped = getattr(function, "__wrapped__", None)
    key, needs = (getattr(function, "__code__", id(function)), id(wrapped)), _batch.get().needs
    if key not in needs:
        found = None if inspect.iscoroutinefunction(function) else need_of(function)
        needs[key] = found and found[0]
        if found:
            _announce(function, found[0], f"it uses {found[1].rstrip('=')}")
    return needs[key]


def _file_of(function: Callable[..., Any]) -> str:
    code = getattr(function, "__code__", None)
    return code.co_filename if code else type(function).__module__


def _announce(function: Callable[..., Any], need: Need, why: str) -> None:
    name = getattr(function, "__qualname__", type(function).__name__)
    limit = ", and cannot time out" * (need == "the main thread")
    log.warning("%s needs %s, since %s. Its calls run one at a time%s", name, need, why, limit)


async def call_in_thread(function: Callable[..., Any], /, *args: Any) -> Any:
    """Works like `call_now`, for code that waits for the model, and so must not block its loop."""
    result = await _supervisor.get().thread.run(partial(function, *args))
    return await on_user_loop(result) if inspect.isawaitable(result) else result
