"""What the tasks of one training step work on."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import polars as pl

from components.types import Episode
from tasks.training_run import TrainingRun

if TYPE_CHECKING:
    from tasks.trainer import Trainer


class Step:
    """A plain object, filled in place: Prefect would walk through lists and keep every result."""

    def __init__(self, run: TrainingRun, trainer: "Trainer") -> None:
        self.run = run
        self.trainer = trainer
        self.number = trainer.progress.step + 1
        self.groups = 0
        self.episodes: list[Episode] = []
        self.turns = pl.DataFrame()
        self.metrics: dict[str, float] = {"train/step": self.number}

    @contextmanager
    def timed(self, name: str) -> Iterator[None]:
        began = time.monotonic()
        yield
        self.metrics[f"seconds/{name}"] = time.monotonic() - began

    def release(self) -> None:
        """Prefect holds on to a task's arguments for longer than the step lasts."""
        self.episodes, self.turns = [], pl.DataFrame()
        del self.trainer
