"""The command that is running: how it was typed, and the warnings that it has given."""

import logging
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

OUR_LOGGERS = ("components", "tasks", "flows")

_PLACES = ("+recipe=", "recipe=", "home=", "run.name=", "--config-dir=")


@dataclass(frozen=True)
class Invocation:
    flow: str = ""  # Empty if a flow was called directly.
    arguments: Sequence[str] = ()
    warnings: list[str] = field(default_factory=list)

    @property
    def command(self) -> str | None:
        words = ["python", "-m", f"flows.{self.flow}", *self.arguments]
        return shlex.join(words) if self.flow else None

    @property
    def overrides(self) -> str:
        """The arguments that change a setting."""
        return " ".join(text for text in self.arguments if not text.startswith(_PLACES))


_current: ContextVar[Invocation] = ContextVar("invocation")


def current_invocation() -> Invocation:
    return _current.get(Invocation())


@contextmanager
def invoked(flow: str, arguments: Sequence[str]) -> Iterator[None]:
    invocation = Invocation(flow, arguments)
    token, handler = _current.set(invocation), _Warnings(invocation.warnings)
    for name in OUR_LOGGERS:
        logging.getLogger(name).addHandler(handler)
    try:
        yield
    finally:
        for name in OUR_LOGGERS:
            logging.getLogger(name).removeHandler(handler)
        _current.reset(token)


class _Warnings(logging.Handler):
    def __init__(self, given: list[str]) -> None:
        super().__init__(logging.WARNING)
        self._given = given

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._given:
            self._given.append(message)
