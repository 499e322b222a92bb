"""The threads that users' code runs in. All are daemons, so one that hangs cannot block an exit."""

import asyncio
import ctypes
import sys
import threading
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from queue import SimpleQueue
from typing import Any

Job = tuple[Callable[[], Any], Future[Any]]


class UserThread:
    """Runs calls one after another in one thread, as a game with a SQLite connection needs."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Job | None] | None = None
        self.abandoned_at: list[traceback.FrameSummary] = []  # The stack of a cancelled call.

    async def run(self, work: Callable[[], Any]) -> Any:
        """If this is cancelled, the thread is given up, and the next call starts a new one."""
        if self._jobs is None:
            self._jobs = SimpleQueue()
            self._thread = threading.Thread(target=_serve, args=[self._jobs], daemon=True)
            self._thread.start()
        outcome: Future[Any] = Future()
        self._jobs.put((work, outcome))
        try:
            return await asyncio.wrap_future(outcome)
        finally:
            if outcome.running():
                self._abandon()

    def close(self) -> None:
        if self._jobs:
            self._jobs.put(None)
        self._jobs = None

    def _abandon(self) -> None:
        """Raises SystemExit in the thread, or an endless loop would occupy a core for ever."""
        ident = self._thread.ident or 0
        if frame := sys._current_frames().get(ident):
            self.abandoned_at = list(traceback.extract_stack(frame))
        stop = ctypes.py_object(SystemExit)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(ident), stop)
        self.close()


class DaemonExecutor(ThreadPoolExecutor):
    """Gives each call of `asyncio.to_thread` a thread of its own, and never waits for one."""

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        outcome: Future[Any] = Future()
        work = partial(function, *args, **kwargs)
        threading.Thread(target=_run, args=[work, outcome], daemon=True).start()
        return outcome


async def on_user_loop(work: Awaitable[Any]) -> Any:
    """Awaits `work` on an event loop that lasts as long as the process.

    Each rollout has a new loop, but a client or a semaphore at the top of a user's module can be
    used on only one.
    """

    async def guarded() -> Any:
        try:
            return await work
        except SystemExit as error:  # It would end the loop.
            raise _as_exception(error) from error

    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(guarded(), _user_loop()))


@cache
def _user_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    loop.set_default_executor(DaemonExecutor())
    threading.Thread(target=loop.run_forever, name="user-loop", daemon=True).start()
    return loop


def _serve(jobs: "SimpleQueue[Job | None]") -> None:
    with suppress(SystemExit):
        while job := jobs.get():
            _run(*job)


def _run(work: Callable[[], Any], outcome: Future[Any]) -> None:
    if outcome.set_running_or_notify_cancel():
        try:
            outcome.set_result(work())
        except (SystemExit, StopIteration) as error:  # A future can carry neither of these.
            outcome.set_exception(_as_exception(error))
        except BaseException as error:
            outcome.set_exception(error)


def _as_exception(error: BaseException) -> BaseException:
    return RuntimeError(f"{type(error).__name__}: {error}").with_traceback(error.__traceback__)
