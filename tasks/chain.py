"""Training as a chain of segments: when to score, roll back, prune and stop.

Every decision follows from the segments' cached records. So a rerun walks the same chain at no
cost, and carries on where it ends.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from components.types import Artifact
from tasks.proxy import ProxyScores, Unscored
from tasks.resume import warn_if_starting_over
from tasks.train import NoMoreSteps, Stepper, train_segment
from tasks.training_run import MissingCheckpoint, RecipeRun

log = logging.getLogger(__name__)

Result = TypeVar("Result")


def _step(checkpoint: Artifact) -> int:
    return int(checkpoint.info["step"])


class Chain:
    def __init__(
        self,
        run: RecipeRun[Any],
        stepper: Stepper,
        bank: Artifact | None,
        on_segment: Callable[[Artifact, Artifact | None], None],
    ) -> None:
        """`on_segment` is told of each checkpoint, with its proxy score if it has one.

        With no `bank`, nothing is scored and the last checkpoint is the best.
        """
        self._run, self._config, self._bank = run, run.config, bank
        self._stepper, self._on_segment = stepper, on_segment
        self._roots = run.inherited or [run.start]
        self._lost: set[str] = set()

    def train(self, then: Callable[[Artifact, Any], Result]) -> Result:
        """Train to the end, and call `then(best checkpoint, its proxy score)`.

        Weights that are needed and gone are trained again, from the newest whole checkpoint.
        """
        while True:
            try:
                self._walk()
                best = self._proxy.best(
                    self.path[-1 if self._config.checkpoints.keep == 1 else 0 :]
                )
                if best is None:
                    raise MissingCheckpoint(self.path[-1])
                result = then(best, self._proxy.current.get(best.digest))
            except MissingCheckpoint as missing:
                if missing.checkpoint.digest in {root.digest for root in self._roots}:
                    raise
                log.warning("%s; training it again", missing)
                self._lost.add(missing.checkpoint.digest)
                self._run.forget_cached_seconds()
            else:
                self._prune(finished=True)
                return result

    def _walk(self) -> None:
        self._run.summary |= {"stop_reason": None, "rollbacks": []}
        self.path = list(self._roots)
        self._proxy = ProxyScores(self._run, self._bank) if self._bank else Unscored()
        self._goal = self._run.steps
        self._scale = self.path[-1].info.get("rate_scale", 1.0)
        self._passed: set[str] = set()
        # Curves count every step taken, so that those rolled back stay in view.
        self._tick = _step(self.path[-1])
        for root in self._run.inherited:
            self._proxy.add(root)
        self._report_head()
        with suppress(NoMoreSteps):
            while _step(self.path[-1]) < self._goal:
                self._advance()
        if self.path[-1].digest not in self._proxy.first:
            self._proxy.add(self.path[-1])

    def _advance(self) -> None:
        segment, is_new = self._next_segment()
        info = segment.info
        self._plot(segment)
        if "collapse" in info:
            self._roll_back(info["collapse"], info["step"], info["healthy_until"])
            return
        self.path.append(segment)
        self._report_head()
        if reason := self._reason_to_stop(info):
            self._goal = info["step"]
            self._run.summary["stop_reason"] = self._run.summary["stop_reason"] or reason
        if is_new:
            self._prune(finished=False)
        if not self._is_due_a_score(segment):
            self._on_segment(segment, None)
            return
        if proxy := self._proxy.add(segment):
            score = proxy.info["score"]
            self._run.tracker.log_metrics(
                [(self._tick, {f"proxy/{score['metric']}": score["mean"]})]
            )
        self._on_segment(segment, proxy)
        if reason := self._proxy.fall(self.path):
            self._roll_back(reason, info["step"], _step(self._sound(info["healthy_until"])))

    def _next_segment(self) -> tuple[Artifact, bool]:
        run, parent, every = self._run, self.path[-1], self._run.every_steps
        inputs: dict[str, Any] = {"parent": parent, "rate_scale": self._scale, "cut": None}
        inputs["stepper"] = self._stepper
        known = train_segment.cached(run, **inputs)
        if known and _step(known) > self._goal:
            inputs["cut"] = self._goal
            known = train_segment.cached(run, **inputs)
        if known and known.digest in self._lost:
            self._lost.remove(known.digest)
            segment = train_segment(run, refresh=True, until=_step(known), redo=known, **inputs)
            if segment.digest != known.digest:
                log.warning("step %d came out differently, so later steps follow it", _step(known))
            return segment, True
        if not known and parent.kind == "start" and not run.summary["rollbacks"]:
            warn_if_starting_over(run)
        until = min(self._goal, (_step(parent) // every + 1) * every)
        return train_segment(run, until=until, redo=None, **inputs), not known

    def _is_due_a_score(self, checkpoint: Artifact) -> bool:
        """Saves for time or for a signal are not scored, so they never change which one wins."""
        if checkpoint.info["scheduled"] or _step(checkpoint) == self._goal:
            return True
        on_schedule = _step(checkpoint) % self._run.every_steps == 0
        return on_schedule and self._proxy.available(checkpoint)

    def _reason_to_stop(self, info: dict[str, Any]) -> str | None:
        if info["step"] >= self._goal:
            return None
        # A segment that ran out of a smaller budget does not stop a run with a larger one.
        budget = self._config.budget_minutes
        if budget is not None and info.get("budget_minutes", 0) >= budget:
            return f"the budget of {budget:g} minutes ran out"
        return info.get("early_stop")

    def _roll_back(self, reason: str, step: int, healthy_until: int) -> None:
        """Retry at a lower rate or, with no retry left, train to the last healthy step and stop."""
        summary, guard = self._run.summary, self._config.guard
        target = self._sound(healthy_until)
        del self.path[self.path.index(target) + 1 :]
        self._report_head()
        retry = guard.enabled and len(summary["rollbacks"]) < guard.retries
        if retry and not summary["stop_reason"]:
            self._scale *= guard.rate_factor
            outcome = f"retrying from step {_step(target)} at {self._scale:g} of the rate"
        else:
            self._goal = min(healthy_until, self._goal - 1)
            summary["stop_reason"] = summary["stop_reason"] or f"collapse at step {step}: {reason}"
            outcome = f"stopping at step {max(self._goal, _step(target))}"
        summary["rollbacks"].append({"step": step, "reason": reason, "to_step": _step(target)})
        log.warning("collapse at step %d: %s; %s", step, reason, outcome)

    def _sound(self, healthy_until: int) -> Artifact:
        """The newest scored checkpoint from before the trouble, or else where the chain began."""
        sound = [
            c for c in self.path if c.digest in self._proxy.first and _step(c) <= healthy_until
        ]
        return sound[-1] if sound else self.path[0]

    def _prune(self, finished: bool) -> None:
        """Keep the newest, the best, and the one that a collapse would return to."""
        head, folder = self.path[-1], self._run.folder
        sound = self._sound(head.info.get("healthy_until", 0))
        ranked = [head, self._proxy.best(self.path), sound, *reversed(self.path)]
        distinct = {c.digest: c for c in ranked if c and c.kind == "checkpoint"}
        kept = list(distinct.values())[: self._config.checkpoints.keep]
        if not finished:  # While an earlier stretch is trained again, later work must survive.
            ahead = (c for c in folder.checkpoints() if _step(c) > _step(head))
            kept += [checkpoint for checkpoint in ahead if checkpoint.digest not in self._passed]
        folder.prune(self._run.store, kept)

    def _plot(self, segment: Artifact) -> None:
        if segment.digest not in self._passed:
            self._passed.add(segment.digest)
            self._run.tracker.log_metrics(enumerate(segment.info["metrics"], start=self._tick + 1))
            self._tick += len(segment.info["metrics"])
            if sample := segment.info.get("episodes"):
                self._run.track(Artifact(**sample))

    def _report_head(self) -> None:
        head = self.path[-1]
        kept = str(self._run.store.path(head)) if head.kind == "checkpoint" else None
        self._run.summary |= {"steps": _step(head), "checkpoint_path": kept}
