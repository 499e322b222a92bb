"""Playing each step's episodes when the step comes or, if they may be stale, ahead of time."""

from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from components.agents.play import Played
from components.common.interrupt import Interrupt


class PlayAhead:
    """Plays later steps in a thread, while the learner updates the weights for earlier ones.

    `start(step, version)` returns the rollout of `step` with the weights as they are now. Nothing
    is played past `last_step`, so a checkpoint never has a rollout waiting on it.
    """

    def __init__(
        self,
        start: Callable[[int, int], Coroutine[Any, Any, Played]],
        staleness: int,
        last_step: int,
        interrupt: Interrupt,
    ) -> None:
        self._start, self._staleness, self._last_step = start, staleness, last_step
        self._interrupt = interrupt
        self._worker = ThreadPoolExecutor(1, "rollouts")
        self._ahead: dict[int, Future[Played]] = {}
        self._cancel = Interrupt()

    def take(self, step: int) -> Played:
        """The episodes of `step`, from weights that are at most `staleness` updates old."""
        for later in range(step, min(step + self._staleness, self._last_step) + 1):
            if later not in self._ahead:
                rollout = self._start(later, step - 1)
                self._ahead[later] = self._worker.submit(self._cancel.run, rollout)
        while not wait([self._ahead[step]], timeout=0.1).done:
            self._interrupt.check()
        if (played := self._ahead.pop(step)).exception():
            self._cancel_all()  # A retry starts afresh.
        return played.result()

    def close(self) -> None:
        self._cancel_all()
        self._worker.shutdown()

    def _cancel_all(self) -> None:
        self._cancel.request()
        wait(self._ahead.values())
        self._ahead, self._cancel = {}, Interrupt()
