"""Turns Ctrl-C and SIGTERM into a flag that long computations poll, to stop at a safe point."""

import asyncio
import os
import signal
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from components.common.threads import DaemonExecutor

Result = TypeVar("Result")

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

# True within an episode. Code there may block for ever, and it is safe to stop at any line.
may_be_cut_short: ContextVar[bool] = ContextVar("may_be_cut_short", default=False)


class Interrupted(Exception):
    """The user asked the process to stop."""

    def __init__(self, received: signal.Signals) -> None:
        super().__init__(f"interrupted by {received.name}")
        self.received = received


class Interrupt:
    def __init__(self) -> None:
        self.received: signal.Signals | None = None
        self._is_running = False  # Whether `run` is.

    def request(self, received: signal.Signals = signal.SIGTERM) -> None:
        self.received = received

    def check(self) -> None:
        if self.received is not None:
            raise Interrupted(self.received)

    def run(self, work: Coroutine[Any, Any, Result]) -> Result:
        """Works like `asyncio.run`, but cancels `work` when a stop signal arrives."""

        async def watch() -> Result:
            asyncio.get_running_loop().set_default_executor(DaemonExecutor())
            task = asyncio.create_task(work)
            while not (task.done() or self.received):
                await asyncio.wait([task], timeout=0.1)
            if task.cancel():
                await asyncio.gather(task, return_exceptions=True)
                self.check()
            return task.result()

        self._is_running = True
        try:
            return asyncio.run(watch())
        finally:
            self._is_running = False

    def listening(self) -> AbstractContextManager[None]:
        """Records stop signals. A repeat is harmless, since `make` and `timeout` send one twice."""
        return signal_handlers(self._on_signal)

    def _on_signal(self, number: int, _frame: Any) -> None:
        if self.received is None:
            self.request(signal.Signals(number))
            threading.Thread(target=self._insist, args=[number], daemon=True).start()
        elif may_be_cut_short.get():
            self.check()

    def _insist(self, number: int) -> None:
        """If the event loop does not end, an episode may be blocking it. A signal breaks in."""
        time.sleep(2)
        while self._is_running:
            signal.pthread_kill(threading.main_thread().ident or 0, number)
            time.sleep(0.02)


@contextmanager
def signal_handlers(handler: Callable[[int, Any], None] | None = None) -> Iterator[None]:
    """Installs `handler`, if given, for the stop signals, and restores the earlier ones on exit."""
    is_main = threading.current_thread() is threading.main_thread()  # No other thread gets signals.
    previous = {number: signal.getsignal(number) for number in STOP_SIGNALS if is_main}
    for number in previous if handler else ():
        signal.signal(number, handler)
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


def _hold_signals() -> None:
    _forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)


def _release_signals() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, _forking.mask)


def _drop_our_handlers() -> None:
    usual: dict[int, Any] = {signal.SIGINT: signal.default_int_handler}
    for number in STOP_SIGNALS:
        if isinstance(getattr(signal.getsignal(number), "__self__", None), Interrupt):
            signal.signal(number, usual.get(number, signal.SIG_DFL))
    _release_signals()


# A child that a user's code forks would inherit our handler, and so survive `terminate()`. The
# signals are held during the fork, or one that came before the handler was dropped would be lost.
_forking = threading.local()
os.register_at_fork(
    before=_hold_signals, after_in_parent=_release_signals, after_in_child=_drop_our_handlers
)
