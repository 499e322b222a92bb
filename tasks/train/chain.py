"""Training as a chain of segments: when to score, roll back, prune and stop.

Every decision follows from the segments' cached records. So a rerun walks the same chain without
loading a model, and carries on where it ends.
"""

import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from components.agents.faults import TooManyFailures
from components.evaluation.statistics import reported_alone
from components.types import Artifact
from tasks.config.recipe import PlannedPhase
from tasks.merge import is_merged
from tasks.runtime.fingerprints import Fingerprint, artifacts_in
from tasks.runtime.inputs import Prepared
from tasks.runtime.placements import report_training
from tasks.runtime.resident import MissingCheckpoint, weights_of
from tasks.runtime.run import current_run
from tasks.train.budget import Budget
from tasks.train.proxy import ProxyProtocol, ProxyScores
from tasks.train.resume import inherited_checkpoints, is_past, warn_if_starting_over
from tasks.train.segment import OutOfBatches, SegmentLimits, train_segment
from tasks.train.steps import warn_of_symptoms

log = logging.getLogger(__name__)

_REHEARSED_STEPS = 3


@dataclass(frozen=True)
class Training:
    checkpoint: Artifact  # The one to export.
    proxy: Artifact | None  # Its score.
    path: list[Artifact]  # From the start to the last checkpoint, without what was rolled back.


def train(phase: PlannedPhase, prepared: Prepared) -> Training | None:
    """Returns None if there is nothing to learn from."""
    if prepared.job.batches is None:
        return None
    if not phase.rehearses:
        return Chain(phase, prepared).train()
    # A rehearsal stops after one step and drops the model, so that the rest must restore it.
    steps = min(prepared.steps, _REHEARSED_STEPS)
    chain = Chain(phase, replace(prepared, steps=steps, every_steps=steps))
    chain.take_one_step()
    current_run().unload()
    return chain.train()


def _step(checkpoint: Artifact) -> int:
    return int(checkpoint.info["step"])


def _steps(parent: Artifact, last: int) -> str:
    first = _step(parent) + 1
    return f"steps {first} to {last}" if first < last else f"step {first}"


class Chain:
    def __init__(self, phase: PlannedPhase, prepared: Prepared) -> None:
        self._run, self._record = current_run(), current_run().record
        self._phase, self._settings, self._prepared = phase, phase.settings, prepared
        self._inherited = inherited_checkpoints(phase, prepared)
        self._roots = self._inherited or [self._start()]
        self._lost: set[str] = set()  # Checkpoints whose weights are needed, and gone.

    def train(self) -> Training:
        """Weights that are needed and gone are trained again, from the newest whole checkpoint."""
        while True:
            try:
                self._walk()
                keeps_one = self._settings.checkpoints.keep == 1
                best = self._proxy.best(self._path[-1:] if keeps_one else self._path)
                if best is None:
                    raise MissingCheckpoint(self._path[-1])
                self._prepared.before_export(best)
                if not is_merged(best, self._prepared.job):
                    weights_of(best)
            except MissingCheckpoint as missing:
                if missing.checkpoint.digest in {root.digest for root in self._roots}:
                    raise
                log.warning("%s; training it again", missing)
                self._lost.add(missing.checkpoint.digest)
                self._run.clock.forget_cached()
            else:
                self._prune(finished=True)
                return Training(best, self._proxy.current.get(best.digest), self._path)

    def take_one_step(self) -> None:
        self._begin_walk()
        self._goal = 1
        self._next_segment()

    def _start(self) -> Artifact:
        """Stands for the bases as step 0, and has no weights of its own."""
        job = self._prepared.job
        parents = {artifact.digest: artifact for artifact in artifacts_in(job)}
        facts = {"job": Fingerprint(job).digest(), "scope": self._record.identity["scope"]}
        start = self._run.store.put_json("start", [*parents.values()], facts | {"step": 0})
        self._record.track(start)
        return start

    def _begin_walk(self) -> None:
        prepared, protocol = self._prepared, None
        if prepared.selects_on_proxy and "proxy" in prepared.banks:
            bank, size = prepared.banks["proxy"], self._settings.evaluation.proxy_size
            protocol = ProxyProtocol(
                job=prepared.job, scorer=prepared.scorer, bank=bank, part_size=size
            )
        self._record.summary |= {"stop_reason": None, "rollbacks": []}
        self._path, self._proxy = list(self._roots), ProxyScores(protocol)
        self._goal = _step(self._path[-1]) if is_past(self._inherited) else prepared.steps
        self._lr_scale = self._path[-1].info.get("rate_scale", 1.0)
        self._plotted: set[str] = set()
        # The x axis of the curves counts every step taken, so those rolled back stay in view.
        self._steps_taken = _step(self._path[-1])

    def _walk(self) -> None:
        self._begin_walk()
        for root in self._inherited:
            self._proxy.add(root)
        self._report_head()
        with suppress(OutOfBatches):
            while _step(self._path[-1]) < self._goal:
                self._advance()
        if self._path[-1].digest not in self._proxy.visited:
            self._proxy.add(self._path[-1])

    def _advance(self) -> None:
        segment, is_new = self._next_segment()
        info, summary = segment.info, self._record.summary
        self._plot(segment)
        if "collapse" in info:
            self._roll_back(info["collapse"], info["step"], info["healthy_until"])
            return
        self._path.append(segment)
        self._report_head()
        if reason := self._reason_to_stop(info):
            self._goal = info["step"]
            summary["stop_reason"] = summary["stop_reason"] or reason
        if is_new:
            self._prune(finished=False)
            if "too_many_failures" in info:  # A rerun finds this segment, and tries the step again.
                raise TooManyFailures(*info["too_many_failures"])
        else:
            warn_of_symptoms(info["metrics"], self._prepared.job)
        is_due = self._is_due_a_score(segment)
        proxy = self._proxy.add(segment) if is_due else None
        if score := proxy.info["score"] if proxy else None:
            point = {f"proxy/{score['metric']}": score["mean"]}
            self._record.tracker.log_metrics([(self._steps_taken, point)])
        shown = score and reported_alone(score)
        self._run.observer.checkpoint(info["step"], self._prepared.steps, shown)
        if is_due and (reason := self._proxy.collapse(self._path, self._settings.guard)):
            self._roll_back(reason, info["step"], _step(self._last_sound(info["healthy_until"])))

    def _next_segment(self) -> tuple[Artifact, bool]:
        """Returns the segment after the head of the path, and whether it was trained just now."""
        parent, prepared, deadline = self._path[-1], self._prepared, self._phase.deadline_minutes
        every = prepared.every_steps
        limits = SegmentLimits(
            until=min(self._goal, (_step(parent) // every + 1) * every),
            steps=prepared.steps,
            every_steps=every,
            minutes=self._settings.checkpoints.every_minutes,
            budget=Budget(deadline, self._proxy.seconds_per_problem) if deadline else None,
            plotted=self._steps_taken,
        )
        shared, ends_at = (parent, prepared.job, self._lr_scale), None
        known = train_segment.cached(*shared, ends_at, prepared.banks, limits)
        if known and _step(known) > self._goal:
            ends_at = self._goal
            known = train_segment.cached(*shared, ends_at, prepared.banks, limits)
        if known and known.digest in self._lost:
            self._lost.remove(known.digest)
            limits = replace(limits, until=_step(known), redo=known)
            again = train_segment.titled(f"train {_steps(parent, limits.until)} again")
            segment = again.refresh(*shared, ends_at, prepared.banks, limits)
            if segment.digest != known.digest:
                log.warning("step %d came out differently, so later steps follow it", _step(known))
            return segment, True
        if not known and parent.kind == "start" and not self._record.summary["rollbacks"]:
            warn_if_starting_over(self._run.root.record)
        train = train_segment.titled(
            f"train {_steps(parent, _step(known) if known else limits.until)}"
        )
        return train(*shared, ends_at, prepared.banks, limits), not known

    def _is_due_a_score(self, checkpoint: Artifact) -> bool:
        """Saves for time or for a signal are not scored, so they never change which one wins."""
        if checkpoint.info["scheduled"] or _step(checkpoint) == self._goal:
            return True
        on_schedule = _step(checkpoint) % self._prepared.every_steps == 0
        return on_schedule and self._proxy.is_available(checkpoint)

    def _reason_to_stop(self, info: dict[str, Any]) -> str | None:
        if info["step"] >= self._goal:
            return None
        # A segment that ran out of a smaller budget does not stop a run with a larger one.
        budget = self._phase.deadline_minutes
        if budget is not None and info.get("budget_minutes", 0) >= budget:
            return f"the budget of {budget:g} minutes ran out"
        return info.get("early_stop")

    def _roll_back(self, reason: str, step: int, healthy_until: int) -> None:
        """Retries at a lower rate or, with no retry left, trains to the last healthy step."""
        summary, guard = self._record.summary, self._settings.guard
        target = self._last_sound(healthy_until)
        del self._path[self._path.index(target) + 1 :]
        self._report_head()
        retry = guard.enabled and len(summary["rollbacks"]) < guard.retries
        if retry and not summary["stop_reason"]:
            self._lr_scale *= guard.rate_factor
            outcome = f"retrying from step {_step(target)} at {self._lr_scale:g} of the rate"
        else:
            self._goal = min(healthy_until, self._goal - 1)
            summary["stop_reason"] = summary["stop_reason"] or f"collapse at step {step}: {reason}"
            outcome = f"stopping at step {max(self._goal, _step(target))}"
        summary["rollbacks"].append({"step": step, "reason": reason, "to_step": _step(target)})
        log.warning("collapse at step %d: %s; %s", step, reason, outcome)

    def _last_sound(self, healthy_until: int) -> Artifact:
        """The newest scored checkpoint from before the trouble, or else where the chain began."""
        scored = [
            checkpoint for checkpoint in self._path if checkpoint.digest in self._proxy.visited
        ]
        return next((c for c in reversed(scored) if _step(c) <= healthy_until), self._path[0])

    def _prune(self, finished: bool) -> None:
        """Keeps the newest checkpoint, the best, and the one that a collapse would return to."""
        head, folder = self._path[-1], self._record.folder
        sound = self._last_sound(head.info.get("healthy_until", 0))
        ranked = [head, self._proxy.best(self._path), sound, *reversed(self._path)]
        distinct = {c.digest: c for c in ranked if c and c.kind == "checkpoint"}
        kept = list(distinct.values())[: self._settings.checkpoints.keep]
        if not finished:  # While an earlier stretch is trained again, later work must survive.
            ahead = (c for c in folder.checkpoints() if _step(c) > _step(head))
            kept += [checkpoint for checkpoint in ahead if checkpoint.digest not in self._plotted]
        folder.prune(self._run.store, kept)

    def _plot(self, segment: Artifact) -> None:
        if segment.digest not in self._plotted:
            self._plotted.add(segment.digest)
            steps = segment.info["metrics"]
            self._record.tracker.log_metrics(enumerate(steps, start=self._steps_taken + 1))
            self._steps_taken += len(steps)
            if sample := segment.info.get("episodes"):
                self._record.track(Artifact(**sample))

    def _report_head(self) -> None:
        head = self._path[-1]
        kept = str(self._run.store.path(head)) if head.kind == "checkpoint" else None
        self._record.summary |= {"steps": _step(head), "checkpoint_path": kept}
        report_training(head.info.get("placements", {}))
