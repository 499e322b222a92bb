"""Training as a chain of segments: when to score, roll back, prune and stop.

Every decision follows from the segments' cached records. So a rerun walks the same chain at no
cost, and carries on where it ends.
"""

import logging
from collections.abc import Callable
from typing import Any, TypeVar

from components.learning.guard import proxy_collapse
from components.store import Artifact
from tasks import evaluate
from tasks.resume import warn_if_starting_over
from tasks.train import train_segment
from tasks.training_run import MissingCheckpoint, TrainingRun

log = logging.getLogger(__name__)

Result = TypeVar("Result")


class Chain:
    def __init__(
        self,
        run: TrainingRun,
        bank: Artifact,
        on_segment: Callable[[Artifact, Artifact | None], None],
    ) -> None:
        """`on_segment` is told of each checkpoint, with its proxy score if it was due one."""
        self._run, self._config, self._bank = run, run.config, bank
        self._roots = run.inherited or [run.start]
        self._lost: set[str] = set()
        self._protected: list[Artifact] = []
        self._on_segment = on_segment

    def train(self, then: Callable[[Artifact, Artifact], Result]) -> Result:
        """Train to the end, and call `then(best checkpoint, its proxy score)`.

        Weights that are needed and gone are trained again, from the newest whole checkpoint.
        """
        while True:
            try:
                self._walk()
                result = then(*self._choose())
            except MissingCheckpoint as missing:
                if missing.checkpoint.digest in {root.digest for root in self._roots}:
                    raise
                log.warning("%s; training it again", missing)
                self._lost.add(missing.checkpoint.digest)
                self._protected = self._protected or self._run.folder.checkpoints()
            else:
                self._protected = []
                self._prune()
                return result

    def _walk(self) -> None:
        summary = self._run.summary
        summary |= {"stop_reason": None, "rollbacks": []}
        self.path = list(self._roots)
        self._scores: dict[str, Artifact] = {}
        self._goal, self._scale = (
            self._config.train.steps,
            self.path[-1].info.get("rate_scale", 1.0),
        )
        # Curves count every step taken, so that those rolled back stay in view.
        self._tick, self._plotted = self.path[-1].info["step"], set[str]()
        for root in self.path:
            if root.kind == "checkpoint":
                self._score(root)
        self._report_head()
        while self.path[-1].info["step"] < self._goal:
            self._advance()
        if self.path[-1].digest not in self._scores:
            self._score(self.path[-1])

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
            self._prune()
        proxy = None
        if info["step"] == self._goal or info["step"] % self._config.checkpoints.every_steps == 0:
            proxy = self._score(segment)
        self._on_segment(segment, proxy)
        if proxy and (reason := self._fall(proxy)):
            self.path.pop()
            self._roll_back(reason, info["step"], self._sound(info["healthy_until"]).info["step"])

    def _next_segment(self) -> tuple[Artifact, bool]:
        parent, every = self.path[-1], self._config.checkpoints.every_steps
        until = min(self._goal, (parent.info["step"] // every + 1) * every)
        inputs: dict[str, Any] = {"parent": parent, "rate_scale": self._scale, "cut": None}
        known = train_segment.cached(self._run, **inputs)
        if known and known.info["step"] > until:
            inputs["cut"] = until
            known = train_segment.cached(self._run, **inputs)
        lost = known is not None and known.digest in self._lost
        if known and lost:
            until = known.info["step"]
        elif not known and parent.kind == "start" and not self._run.summary["rollbacks"]:
            warn_if_starting_over(self._run)
        segment = train_segment(self._run, refresh=lost, until=until, **inputs)
        if known and lost:
            self._lost.remove(known.digest)
        return segment, lost or not known

    def _reason_to_stop(self, info: dict[str, Any]) -> str | None:
        if info["step"] >= self._goal:
            return None
        # A segment that ran out of a smaller budget does not stop a run with a larger one.
        budget = self._config.budget_minutes
        if budget is not None and info.get("budget_minutes", 0) >= budget:
            return f"the budget of {budget:g} minutes ran out"
        return info.get("early_stop")

    def _roll_back(self, reason: str, step: int, healthy_until: int) -> None:
        """Retry at a lower rate or, with no retry left, stop at the last healthy step."""
        summary, guard = self._run.summary, self._config.guard
        target = self._sound(healthy_until)
        del self.path[self.path.index(target) + 1 :]
        self._report_head()
        retry = guard.enabled and len(summary["rollbacks"]) < guard.retries
        if retry and not summary["stop_reason"]:
            self._scale *= guard.rate_factor
            outcome = f"retrying from step {target.info['step']} at {self._scale:g} of the rate"
        else:
            self._goal = min(healthy_until, self._goal - 1)
            summary["stop_reason"] = summary["stop_reason"] or f"collapse at step {step}: {reason}"
            outcome = f"stopping at step {max(self._goal, target.info['step'])}"
        summary["rollbacks"].append(
            {"step": step, "reason": reason, "to_step": target.info["step"]}
        )
        log.warning("collapse at step %d: %s; %s", step, reason, outcome)

    def _sound(self, healthy_until: int) -> Artifact:
        """The newest scored checkpoint from before the trouble, or else where the chain began."""
        sound = [c for c in self._scored() if c.info["step"] <= healthy_until]
        return sound[-1] if sound else self.path[0]

    def _score(self, checkpoint: Artifact) -> Artifact:
        proxy = self._scores[checkpoint.digest] = evaluate.first_proxy(
            self._run, checkpoint, self._bank
        )
        self._run.seconds_per_problem = proxy.info["seconds"] / proxy.info["score"]["n"]
        if checkpoint.digest in self._plotted:
            point = {f"proxy/{proxy.info['score']['metric']}": proxy.info["score"]["mean"]}
            self._run.tracker.log_metrics([(self._tick, point)])
        return proxy

    def _scored(self) -> list[Artifact]:
        return [checkpoint for checkpoint in self.path if checkpoint.digest in self._scores]

    def _best(self, scores: dict[str, Artifact]) -> Artifact | None:
        """The later wins a tie."""
        scored = [checkpoint for checkpoint in reversed(self.path) if checkpoint.digest in scores]
        return max(scored, key=lambda c: scores[c.digest].info["score"]["mean"], default=None)

    def _fall(self, proxy: Artifact) -> str | None:
        alike = {
            d: s for d, s in self._scores.items() if s.info["protocol"] == proxy.info["protocol"]
        }
        best = self._best(alike) or self.path[-1]
        return proxy_collapse(
            alike[best.digest].info["score"], proxy.info["score"], self._config.guard
        )

    def _choose(self) -> tuple[Artifact, Artifact]:
        """Under new evaluation settings, checkpoints that were pruned are no longer candidates."""
        head = self.path[-1]
        for checkpoint in self._scored():
            first = self._scores.pop(checkpoint.digest)
            if checkpoint is head or self._config.checkpoints.keep > 1:
                proxy = evaluate.current_proxy(self._run, checkpoint, self._bank, first)
                self._scores |= {checkpoint.digest: proxy} if proxy else {}
        best = self._best(self._scores)
        if best is None:
            raise MissingCheckpoint(head)
        return best, self._scores[best.digest]

    def _prune(self) -> None:
        """Keep the newest, the best, and the one that a collapse would return to."""
        head = self.path[-1]
        wanted = [head, self._best(self._scores), self._sound(head.info.get("healthy_until", 0))]
        kept = {
            c.digest: c for c in [*wanted, *reversed(self.path)] if c and c.kind == "checkpoint"
        }
        limit = self._config.checkpoints.keep
        self._run.folder.prune(self._run.store, [*list(kept.values())[:limit], *self._protected])

    def _plot(self, segment: Artifact) -> None:
        if segment.digest not in self._plotted:
            self._plotted.add(segment.digest)
            self._run.tracker.log_metrics(enumerate(segment.info["metrics"], start=self._tick + 1))
            self._tick += len(segment.info["metrics"])
        if "episodes" in segment.info:
            self._run.track(Artifact(**segment.info["episodes"]))

    def _report_head(self) -> None:
        head = self.path[-1]
        kept = str(self._run.store.path(head)) if head.kind == "checkpoint" else None
        self._run.summary |= {"steps": head.info["step"], "checkpoint_path": kept}
