"""What the user sees while a model trains."""

import logging
from datetime import timedelta
from typing import Any

from rich.live import Live
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from components.types import Artifact
from flows.cli.display import figure, say, stderr
from tasks.swarm_run import SwarmRun
from tasks.training_run import RecipeRun

log = logging.getLogger("flows")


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
            console=stderr,
            refresh_per_second=2,
            transient=True,
            disable=not stderr.is_terminal,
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
        scored = f", proxy {figure(proxy.info['score'])}" if proxy else ""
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
        self._live = Live(console=stderr, get_renderable=self._line, transient=True)
        run.on_step.append(self._step)

    def __enter__(self) -> "SwarmView":
        if stderr.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def segment(self, checkpoint: Artifact, _proxy: Artifact | None) -> None:
        say(f"saved step {checkpoint.info['step']}")

    def _step(self, step: int, metrics: dict[str, float]) -> None:
        say(f"step {step}/{self._run.steps}, reward {metrics['rollout/return']:.3f}")
        if not metrics["rollout/reward_std"]:
            log.warning(
                "a batch taught nothing: no two episodes with the same task_id had different "
                "rewards. Check that attempts at one task share its id, and that some succeed"
            )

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
