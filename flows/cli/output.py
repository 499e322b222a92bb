"""Where messages and tables go: a terminal, a job's log, and the run's log in Prefect."""

import io
import logging
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from typing import Any

from rich.console import Console
from rich.table import Table

from components.common.threads import repeating
from tasks.runtime.invocation import OUR_LOGGERS

SILENT_SECONDS = 20


# No markup: names and paths are the user's text.
_out = Console(markup=False, highlight=False, emoji=False)
stderr = Console(markup=False, highlight=False, emoji=False, stderr=True)


@dataclass
class _Output:
    copy: Callable[[int, str], None] | None = None  # It takes a logging level and a message.
    status: Callable[[], str] | None = None
    last_line: float = 0.0  # When it was written.


_output = _Output()


def say(message: str, level: int = logging.INFO) -> None:
    stderr.print(message, soft_wrap=True)
    _copy(message, level)


def log_line(message: str) -> None:
    """For a job's log and Prefect's. A terminal has the progress bar in its place."""
    (_copy if stderr.is_terminal else say)(message)


def _copy(message: str, level: int = logging.INFO) -> None:
    _output.last_line = time.monotonic()
    if _output.copy:
        _output.copy(level, message)


def copied_to(write: Callable[[int, str], None]) -> AbstractContextManager[None]:
    return _replaced("copy", write)


@contextmanager
def diverted_to(write: Callable[[int, str], None]) -> Iterator[None]:
    """Sends our messages there in place of the terminal, and also what the user's code prints."""
    _out.quiet = stderr.quiet = True
    try:
        with copied_to(write), redirect_stdout(_Lines(write)), redirect_stderr(_Lines(write)):
            yield
    finally:
        _out.quiet = stderr.quiet = False


class _Lines(io.StringIO):
    def __init__(self, write: Callable[[int, str], None]) -> None:
        super().__init__()
        self._write, self._unfinished = write, ""

    def write(self, text: str) -> int:
        lines, _, self._unfinished = (self._unfinished + text).rpartition("\n")
        if lines:
            self._write(logging.INFO, lines)
        return len(text)


def status_from(status: Callable[[], str]) -> AbstractContextManager[None]:
    return _replaced("status", status)


@contextmanager
def _replaced(field: str, value: Any) -> Iterator[None]:
    earlier = getattr(_output, field)
    setattr(_output, field, value)
    try:
        yield
    finally:
        setattr(_output, field, earlier)


def never_silent() -> AbstractContextManager[None]:
    """Logs the run's status whenever nothing has been said for a while."""

    def check() -> None:
        if time.monotonic() - _output.last_line >= SILENT_SECONDS:
            log_line(_output.status() if _output.status else "getting ready")

    _output.last_line = time.monotonic()
    return repeating(check, SILENT_SECONDS / 10)


class _Messages(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self._warned: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno < logging.WARNING:
            say(record.getMessage())
        elif (message := record.getMessage()) not in self._warned:
            self._warned.add(message)
            say(f"warning: {message}", logging.WARNING)


@contextmanager
def own_output_only() -> Iterator[None]:
    """Shows our messages, and each of our warnings once. The libraries' warnings are hidden."""
    handler = _Messages()
    loggers = [logging.getLogger(name) for name in OUR_LOGGERS]
    for logger in loggers:
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        logger.propagate = False
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for logger in loggers:
            logger.removeHandler(handler)
            logger.propagate = True


def table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    grid = Table(box=None, pad_edge=False)
    for column in columns:
        grid.add_column(column, overflow="fold")
    for row in rows:
        grid.add_row(*row)
    plain = Console(markup=False, emoji=False, width=200, force_terminal=False)
    with plain.capture() as captured:
        plain.print(grid)
    (_out if _out.is_terminal or _out.quiet else plain).print(grid)
    _copy(captured.get().rstrip())


def facts(rows: dict[str, object]) -> None:
    for name, value in rows.items():
        if value is not None:
            _out.print(line := f"{name:<9} {value}", soft_wrap=True)
            _copy(line)
