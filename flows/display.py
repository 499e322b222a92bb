"""What the user sees: progress, warnings and a table of results."""

import logging
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from components.store import Artifact

# No markup: names and paths are the user's text.
_out = Console(markup=False, highlight=False, emoji=False)
_err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def say(message: str) -> None:
    _err.print(message, soft_wrap=True)


class _Warnings(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            say(f"warning: {message}")


@contextmanager
def own_output_only() -> Iterator[None]:
    """Each of our warnings once, and none of the libraries'."""
    handler = _Warnings()
    loggers = [logging.getLogger(name) for name in ("components", "tasks", "flows")]
    for logger in loggers:
        logger.addHandler(handler)
        logger.setLevel(logging.WARNING)
        logger.propagate = False
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for logger in loggers:
            logger.removeHandler(handler)
            logger.propagate = True


class TrainingBar:
    """A bar on a terminal and, there or in a log, a line for each checkpoint."""

    def __init__(self, steps: int) -> None:
        self._steps = steps
        self._seconds: list[float] = []
        self._progress = Progress(
            TextColumn("{task.description}"),
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.fields[note]}"),
            console=_err,
            refresh_per_second=2,
            transient=True,
            disable=not _err.is_terminal,
        )
        self._task = self._progress.add_task("training", total=steps, note="")

    def __enter__(self) -> "TrainingBar":
        self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._progress.stop()

    def step(self, step: int, metrics: dict[str, float]) -> None:
        self._seconds.append(metrics["seconds/step"])
        note = f"solved {metrics['rollout/solve_rate']:.0%}{self._time_left(step)}"
        self._progress.update(self._task, description="training", completed=step, note=note)

    def segment(self, checkpoint: Artifact, proxy: Artifact | None) -> None:
        step = checkpoint.info["step"]
        self._progress.update(self._task, completed=step)
        scored = f", proxy {proxy.info['score']['mean']:.1%}" if proxy else ""
        say(f"step {step}/{self._steps}{scored}{self._time_left(step)}")

    def doing(self, what: str) -> None:
        self._progress.update(self._task, description=what, note="")

    def _time_left(self, step: int) -> str:
        if not (recent := self._seconds[-20:]) or step >= self._steps:
            return ""
        left = timedelta(seconds=round((self._steps - step) * sum(recent) / len(recent)))
        return f", {left} of training left"


def table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    grid = Table(box=None, pad_edge=False)
    for column in columns:
        grid.add_column(column, overflow="fold")
    for row in rows:
        grid.add_row(*row)
    (_out if _out.is_terminal else Console(markup=False, emoji=False, width=200)).print(grid)


def scores(rows: dict[str, dict[str, Any] | None]) -> None:
    def cells(score: dict[str, Any] | None) -> list[str]:
        if score is None:
            return ["not measured", "", ""]
        low, high = score["ci95"]
        return [f"{score['mean']:.1%}", f"{low:.1%} to {high:.1%}", str(score["n"])]

    columns = ["", "solved", "95% interval", "problems"]
    table(columns, ([name, *cells(score)] for name, score in rows.items()))


def facts(rows: dict[str, object]) -> None:
    for name, value in rows.items():
        if value is not None:
            _out.print(f"{name:<10}{value}", soft_wrap=True)
