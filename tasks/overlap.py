"""A segment's rollouts: each when its step comes or, if they may be stale, ahead of time."""

from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TYPE_CHECKING, Self

from components.common.interrupt import Interrupt
from components.common.seeds import derive_seed
from components.envs.splits import training_problems
from components.types import Problem
from tasks.shards import Draws, play_live
from tasks.training_run import TrainingRun

if TYPE_CHECKING:
    from tasks.player import Played, Player


class Rollouts:
    """Nothing is played past step `until`, so a checkpoint has no rollout waiting on it."""

    def __init__(self, run: TrainingRun, player: "Player", until: int) -> None:
        self._run, self._player, self._until = run, player, until
        self._worker = ThreadPoolExecutor(1, "rollouts")
        self._ahead: dict[int, Future[Played]] = {}
        self._unwanted = Interrupt()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._drop_all()
        self._worker.shutdown()

    def take(self, step: int) -> "Played":
        """The episodes of `step`, from weights at most `rollout.max_staleness` updates old."""
        staleness = self._run.config.rollout.max_staleness
        if not staleness:
            return play_live(self._run, "rollout", self._player, *self._plan(step, step - 1))
        for later in range(step, min(step + staleness, self._until) + 1):
            if later not in self._ahead:
                problems, draws = self._plan(later, step - 1)
                rollout = self._player.prepare(problems, **vars(draws))
                self._ahead[later] = self._worker.submit(self._unwanted.run, rollout)
        while not wait([self._ahead[step]], timeout=0.1).done:
            self._run.interrupt.check()
        if (mine := self._ahead.pop(step)).exception():
            self._drop_all()  # A retry starts afresh.
        return mine.result()

    def _plan(self, step: int, version: int) -> tuple[list[Problem], Draws]:
        config, rollout = self._run.config, self._run.config.rollout
        problems = training_problems(self._run.env, rollout.groups_at(step), config.seed, step)
        seed = derive_seed(config.seed, step)
        return problems, Draws(rollout.group_size, rollout.temperature, seed, version)

    def _drop_all(self) -> None:
        self._unwanted.request()
        wait(self._ahead.values())
        self._ahead, self._unwanted = {}, Interrupt()
