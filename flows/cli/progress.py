"""How a run is getting on: a bar on a terminal, lines in a job's log, and both in Prefect."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from datetime import timedelta
from typing import Any

from rich.live import Live
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from components.common.threads import repeating
from components.swarm.server import SwarmServer
from flows.cli import output
from flows.cli.display import figure, funnel
from flows.cli.output import say, stderr
from tasks.runtime.flow_page import ProgressArtifact, page_log
from tasks.runtime.run import Observer, Run

_ARTIFACT_SECONDS = 5
_ON_ROLLOUTS = {"rollout/return": "reward {:.3f}", "rollout/solve_rate": "solved {:.0%}"}
_ON_LOGS = {"train/loss": "loss {:.3f}"}


@contextmanager
def followed(run: Run) -> Iterator[None]:
    """Enter this inside the flow."""
    columns = [TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()]
    columns += [TimeElapsedColumn(), TextColumn("{task.fields[note]}", markup=False)]
    hidden = not stderr.is_terminal
    bar = Progress(*columns, console=stderr, refresh_per_second=2, transient=True, disable=hidden)
    run.observer = status = Status(bar)
    artifact = ProgressArtifact()
    with (
        bar,
        output.copied_to(page_log()),
        output.status_from(status.line),
        repeating(lambda: artifact.show(status.percent, status.line()), _ARTIFACT_SECONDS),
    ):
        yield
    with suppress(Exception):  # The run has its result, whatever becomes of the page.
        artifact.show(100, "finished")


@contextmanager
def swarm_status(server: SwarmServer) -> Iterator[None]:
    """Shows a live line on a terminal: how full the batch is, and how episodes have ended."""

    def line() -> Text:
        now = server.status()
        batch = f"{now.full_groups}/{now.groups} groups of {now.group_size}"
        ended = "".join(f", {count} {how}" for how, count in now.counts.items())
        return Text(f"{now.state}, version {now.policy_version}: {batch}; {now.open} open{ended}")

    with (
        Live(console=stderr, get_renderable=line, transient=True)
        if stderr.is_terminal
        else nullcontext()
    ):
        yield


class Status(Observer):
    def __init__(self, bar: Progress) -> None:
        self._bar, self._task = bar, bar.add_task("", total=None, note="")
        self._title, self._began = "starting", time.monotonic()
        self._step = self._steps = 0
        self._seconds: list[float] = []  # Of each step of this phase.
        self._figures: list[str] = []  # Of the last step.

    @property
    def percent(self) -> float:
        """Of the present phase's steps. It stays under 100 until the scoring is done too."""
        return round(99 * self._step / self._steps, 1) if self._steps else 0.0

    def line(self) -> str:
        so_far = f"{self._title} ({_duration(time.monotonic() - self._began)} so far)"
        if not (self._seconds and self._step < self._steps):
            return so_far
        return f"{so_far}: step {self._step}/{self._steps}, {self._note()}"

    def stage(self, title: str, cached: bool) -> None:
        self._title, self._began = title, time.monotonic()
        self._bar.update(self._task, description=title, note="")
        if not cached:
            output.log_line(title)

    def step(self, step: int, steps: int, metrics: dict[str, float]) -> None:
        same_phase = step == self._step + 1  # Another phase has a pace of its own.
        self._seconds = [*self._seconds[-19:] * same_phase, metrics["seconds/step"]]
        self._step, self._steps = step, steps
        ending = "/rollout/return"  # Only the metrics of a team's roles have a prefix.
        by_role = [
            f"{k.removesuffix(ending)} {v:.2f}" for k, v in metrics.items() if k.endswith(ending)
        ]
        forms = _ON_ROLLOUTS if "rollout/return" in metrics else _ON_LOGS
        self._figures = by_role or [f.format(metrics[k]) for k, f in forms.items() if k in metrics]
        self._bar.update(self._task, completed=step, total=steps, note=self._note())
        if by_role:
            say(f"step {step}, {', '.join(by_role)}")

    def checkpoint(self, step: int, steps: int, proxy: dict[str, Any] | None) -> None:
        if step != self._step:  # It came from the cache, so the last step taken says nothing of it.
            self._seconds, self._figures = [], []
        self._step, self._steps = step, steps
        self._bar.update(self._task, completed=step, total=steps)
        scored = [f"proxy {figure(proxy)}"] if proxy else []
        say(", ".join([f"step {step}/{steps}", *scored, *filter(None, [self._note()])]))

    def curated(self, summary: dict[str, Any]) -> None:
        funnel(summary)

    def _note(self) -> str:
        left = (self._steps - self._step) * sum(self._seconds) / max(len(self._seconds), 1)
        return ", ".join(self._figures + [f"{_duration(left)} of training left"] * (left > 0))


def _duration(seconds: float) -> timedelta:
    return timedelta(seconds=round(seconds))
