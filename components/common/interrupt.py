"""Turns Ctrl-C and SIGTERM into a flag that long computations poll, to stop at a safe point."""

import asyncio
import signal
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar

Result = TypeVar("Result")

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Interrupted(Exception):
    """The user asked the process to stop."""

    def __init__(self, received: signal.Signals) -> None:
        super().__init__(f"interrupted by {received.name}")
        self.received = received


class Interrupt:
    def __init__(self) -> None:
        self.received: signal.Signals | None = None

    def request(self, received: signal.Signals = signal.SIGTERM) -> None:
        self.received = received

    def check(self) -> None:
        if self.received is not None:
            raise Interrupted(self.received)

    def run(self, work: Coroutine[Any, Any, Result]) -> Result:
        """Works like `asyncio.run`, but cancels `work` when a stop signal arrives."""

        async def watch() -> Result:
            task = asyncio.create_task(work)
            while not (task.done() or self.received):
                await asyncio.wait([task], timeout=0.1)
            if task.cancel():
                await asyncio.gather(task, return_exceptions=True)
                self.check()
            return task.result()

        return asyncio.run(watch())

    def listening(self) -> AbstractContextManager[None]:
        """Records stop signals. A repeat is harmless, since `make` and `timeout` send one twice."""
        return signal_handlers(lambda number, _: self.request(signal.Signals(number)))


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
