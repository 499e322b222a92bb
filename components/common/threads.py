"""Threads for users' code and for chores. All are daemons, so none can block an exit."""

import asyncio
import ctypes
import sys
import threading
import traceback
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache, partial
from queue import SimpleQueue
from typing import Any

Job = tuple[Callable[[], Any], Future[Any]]

_BLOCKED_SECONDS = 2
_main_thread_jobs: ContextVar[SimpleQueue[Job | None] | None] = ContextVar("jobs", default=None)


@contextmanager
def repeating(work: Callable[[], object], seconds: float) -> Iterator[None]:
    """Calls `work` at intervals in a thread. A call that fails is simply made again next time."""
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(seconds):
            with suppress(Exception):
                work()

    thread = threading.Thread(target=copy_context().run, args=[repeat], daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join(timeout=5)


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
        self.abandoned_at = _stack_of(self._thread)
        ident, stop = ctypes.c_ulong(self._thread.ident or 0), ctypes.py_object(SystemExit)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, stop)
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

    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(guarded(), _user_loop()[0]))


async def replace_loop_if_blocked() -> list[traceback.FrameSummary]:
    """A blocking call in an `async def` would hang every later one too. Returns its stack."""
    loop, thread = _user_loop()
    answered = threading.Event()
    loop.call_soon_threadsafe(answered.set)
    if await asyncio.to_thread(answered.wait, _BLOCKED_SECONDS):
        return []
    if _user_loop()[0] is loop:
        _user_loop.cache_clear()
    return _stack_of(thread)


@cache
def _user_loop() -> tuple[asyncio.AbstractEventLoop, threading.Thread]:
    loop = asyncio.new_event_loop()
    loop.set_default_executor(DaemonExecutor())
    (thread := threading.Thread(target=loop.run_forever, name="user-loop", daemon=True)).start()
    return loop, thread


def beside_this_thread(work: Callable[[], Any]) -> Any:
    """Runs `work` in another thread. Meanwhile, this one takes the calls of `on_main_thread`."""
    jobs: SimpleQueue[Job | None] = SimpleQueue()
    context = copy_context()
    context.run(_main_thread_jobs.set, jobs)
    with ThreadPoolExecutor(1, "rollforge") as pool:
        outcome = pool.submit(context.run, work)
        outcome.add_done_callback(lambda _: jobs.put(None))
        _serve(jobs)
        return outcome.result()


async def on_main_thread(work: Callable[[], Any]) -> Any:
    """A run is in the main thread itself, unless a notebook's event loop is."""
    if (jobs := _main_thread_jobs.get()) is None:
        return work()
    outcome: Future[Any] = Future()
    jobs.put((work, outcome))
    return await asyncio.wrap_future(outcome)


def _stack_of(thread: threading.Thread) -> list[traceback.FrameSummary]:
    frame = sys._current_frames().get(thread.ident or 0)
    return list(traceback.extract_stack(frame)) if frame else []


def _serve(jobs: "SimpleQueue[Job | None]") -> None:
    with suppress(SystemExit):
        while job := jobs.get():
            _run(*job)


def _run(work: Callable[[], Any], outcome: Future[Any]) -> None:
    if outcome.set_running_or_notify_cancel():
        try:
            result = work()
        except (SystemExit, StopIteration) as error:  # A future can carry neither of these.
            outcome.set_exception(_as_exception(error))
        except BaseException as error:
            outcome.set_exception(error)
        else:  # An abandoned thread may get its SystemExit here, with the outcome already set.
            outcome.set_result(result)


def _as_exception(error: BaseException) -> BaseException:
    return RuntimeError(f"{type(error).__name__}: {error}").with_traceback(error.__traceback__)
