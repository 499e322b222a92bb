"""What the user sees: progress, warnings and a table of results."""

import logging
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from components.evaluation.banks import LOSS, METRIC
from components.filters.logs import REASONS
from components.store import Artifact
from tasks.swarm_run import SwarmRun
from tasks.training_run import RecipeRun

log = logging.getLogger("flows")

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

    def __init__(self, run: RecipeRun[Any]) -> None:
        self._run = run
        run.on_step.append(self.step)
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
        self._task = self._progress.add_task("training", total=None, note="")

    def __enter__(self) -> "TrainingBar":
        self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._progress.stop()

    def step(self, step: int, metrics: dict[str, float]) -> None:
        self._seconds.append(metrics["seconds/step"])
        solved = metrics.get("rollout/solve_rate")
        note = f"loss {metrics['train/loss']:.3f}" if solved is None else f"solved {solved:.0%}"
        self._progress.update(
            self._task,
            description="training",
            completed=step,
            total=self._run.steps,
            note=note + self._time_left(step),
        )

    def segment(self, checkpoint: Artifact, proxy: Artifact | None) -> None:
        step = checkpoint.info["step"]
        self._progress.update(self._task, completed=step, total=self._run.steps)
        scored = f", proxy {_figure(proxy.info['score'])}" if proxy else ""
        say(f"step {step}/{self._run.steps}{scored}{self._time_left(step)}")

    def doing(self, what: str) -> None:
        self._progress.update(self._task, description=what, note="")

    def _time_left(self, step: int) -> str:
        if not (recent := self._seconds[-20:]) or step >= self._run.steps:
            return ""
        left = timedelta(seconds=round((self._run.steps - step) * sum(recent) / len(recent)))
        return f", {left} of training left"


class SwarmView:
    """A live line on a terminal and, there or in a log, a line for each update and checkpoint."""

    def __init__(self, run: SwarmRun) -> None:
        self._run = run
        self._live = Live(console=_err, get_renderable=self._line, transient=True)
        run.on_step.append(self._step)

    def __enter__(self) -> "SwarmView":
        if _err.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def segment(self, checkpoint: Artifact, _proxy: Artifact | None) -> None:
        say(f"saved step {checkpoint.info['step']}")

    def _step(self, step: int, metrics: dict[str, float]) -> None:
        say(f"step {step}/{self._run.steps}, reward {metrics['rollout/return']:.3f}")
        if not metrics["rollout/reward_std"]:
            log.warning("a batch taught nothing: give attempts at one task the same task_id")

    def _line(self) -> Text:
        now = self._run.server.status()
        batch = f"{now.full_groups}/{now.groups} groups of {now.group_size}"
        ended = "".join(f", {count} {how}" for how, count in now.counts.items())
        return Text(f"{now.state}, version {now.policy_version}: {batch}; {now.open} open{ended}")


def team_step(step: int, rewards: dict[str, float]) -> None:
    say(
        f"step {step}"
        + "".join(f", {name.removeprefix('reward/')} {r:.2f}" for name, r in rewards.items())
    )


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
        return [_figure(score), _interval(score), str(score["n"])]

    metric = next((score["metric"] for score in rows.values() if score), METRIC)
    names = {METRIC: ["solved", "problems"], "reward": ["reward", "problems"]}.get(
        metric, [metric.replace("_", " "), "logs"]
    )
    columns = ["", names[0], "95% interval", names[1]]
    table(columns, ([name, *cells(score)] for name, score in rows.items()))


def benchmark(models: dict[str, dict[str, Any]]) -> None:
    """Nothing, for an env whose tasks have no types."""
    kinds = next((list(figures["by_type"]) for figures in models.values()), [])
    rows = []
    for kind in [*kinds, None] if kinds else ():
        for model, figures in models.items():
            own = figures["by_type"][kind] if kind else figures
            success, cost = own["success"], [f"{own['steps']:.1f}", f"{own['seconds']:.2f}"]
            rows.append(
                [
                    kind or "all",
                    model,
                    _figure(success),
                    _interval(success),
                    str(success["n"]),
                    *cost,
                ]
            )
    if rows:
        table(["type", "model", "solved", "95% interval", "tasks", "steps", "seconds"], rows)


def calls(models: dict[str, dict[str, Any]]) -> None:
    rows = [
        [name.replace("_", " "), model, _figure(score), _interval(score), str(score["n"])]
        for name in ("next_call", "next_tool")
        for model, found in models.items()
        if (score := found[name])
    ]
    if rows:
        table(["held-out", "model", "right", "95% interval", "calls"], rows)
    elif models:
        facts({"next call": "not measured: no held-out log makes one"})


def funnel(summary: dict[str, Any]) -> None:
    counts, judges = summary["counts"], summary["judges"]
    left = counts["read"]
    read = "synthetic logs" if summary.get("collected", {}).get("synthetic") else "read"
    rows = [["unreadable", str(counts["unreadable"]), "", ""]] if counts["unreadable"] else []
    rows.append([read, "", str(left), ""])
    for reason, dropped in counts["dropped"].items():
        left -= dropped
        rows.append([reason.replace("_", " "), str(dropped), str(left), REASONS[reason]])
    table(["", "dropped", "left", "to keep them, change"], [*rows, ["kept", "", str(left), ""]])
    facts({"calls": f"{counts['tool_calls']} tool calls in all that was read"})
    for pair in judges["agreement"]:
        if pair["spearman"] is not None:
            agreed = f"rank correlation {pair['spearman']:.2f} over {pair['n']} logs"
            facts({"judges": f"{' and '.join(pair['judges'])}: {agreed}"})


def _figure(score: dict[str, Any], value: float | None = None) -> str:
    return format(
        score["mean"] if value is None else value,
        ".3f" if score["metric"] in (LOSS, "reward") else ".1%",
    )


def _interval(score: dict[str, Any]) -> str:
    low, high = (_figure(score, end) for end in score["ci95"])
    return "none from one log" if score["n"] == 1 and low == high else f"{low} to {high}"


def facts(rows: dict[str, object]) -> None:
    for name, value in rows.items():
        if value is not None:
            _out.print(f"{name:<10}{value}", soft_wrap=True)
