"""A segment is the cached unit of training: a few steps that end in a whole checkpoint."""

import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from components.agents.faults import TooManyFailures
from components.common.errors import NonFiniteError
from components.common.interrupt import Interrupt, Interrupted
from components.common.seeds import derive_seed
from components.evaluation.openings import openings_of
from components.evaluation.votes import Votes
from components.io.episodes import write_episodes
from components.io.files import write_json
from components.learning import guard
from components.learning.progress import measure_probe
from components.types import POLICY, Artifact, Batch, Episode
from tasks.runtime.inputs import Job, role_prefix
from tasks.runtime.resident import Resident, resident_at, server_seconds
from tasks.runtime.run import current_run
from tasks.runtime.stage import stage, step_task, training_step
from tasks.train.budget import Budget, peak_memory
from tasks.train.steps import failures_in, warn_of_symptoms


class OutOfBatches(Exception):
    """The batches ended before the segment's first step, as when a swarm is told to stop."""


@dataclass(frozen=True)
class SegmentLimits:
    """When a segment ends. None of this is in its key, so any run can use it however it ended."""

    until: int  # The last step.
    steps: int  # Of the whole phase.
    every_steps: int
    minutes: float
    budget: Budget | None
    plotted: int  # How many steps the curves have before this segment's.
    # A segment whose weights were lost. Later segments name its digest as their parent, so no
    # clock and no signal may end it anywhere but where it ended before.
    redo: Artifact | None = None


@stage("train", not_in_cache_key=["banks", "limits"], needs_files=False)
def train_segment(
    parent: Artifact,
    job: Job,
    lr_scale: float,
    ends_at: int | None,
    banks: dict[str, Artifact],
    limits: SegmentLimits,
) -> Artifact:
    """Returns a checkpoint or, if training collapsed, a record of that.

    `ends_at` is the run's last step, if a cached segment goes past that, and otherwise None. It
    only gives this segment another key. The `banks` say how much time to keep back for scoring.
    """
    run, began, redo = current_run(), time.monotonic(), limits.redo
    resident = resident_at(parent, job)
    resident.holds = None
    load_seconds = max(0.0, time.monotonic() - began - server_seconds())
    steps = range(parent.info["step"] + 1, limits.until + 1)
    history: list[dict[str, float]] = []
    last: dict[str, Batch] = {}
    ending: dict[str, Any] = {}
    openings: set[str] = set()
    votes = Votes()
    try:
        assert job.batches
        with closing(job.batches.stream(resident.models, steps)) as batches:
            for step in steps:
                try:
                    trained, metrics = _take_step(step, batches, resident, job, lr_scale)
                except (Interrupted, OutOfBatches, TooManyFailures) as stop:
                    if redo or not history:
                        raise
                    if isinstance(stop, TooManyFailures):
                        ending = {"too_many_failures": [str(stop), stop.failures]}
                    break
                history.append(metrics)
                last |= {role: batch for role, batch in trained.items() if batch.sequences}
                openings.update(openings_of(e for batch in last.values() for e in batch.episodes))
                votes.add(trained[POLICY].episodes if POLICY in trained else ())
                played = [episode for batch in trained.values() for episode in batch.episodes]
                run.record.tracker.log_step(limits.plotted + len(history), metrics, played)
                run.observer.step(step, limits.steps, metrics)
                warn_of_symptoms([*parent.info.get("metrics", ()), *history][-5:], job)
                ending = _reason_to_end(resident, job)
                budget = None if ending or redo else limits.budget
                if budget and budget.is_spent(metrics, banks, load_seconds):
                    ending = {"budget_minutes": budget.minutes}
                if ending or (not redo and time.monotonic() - began >= 60 * limits.minutes):
                    break
        for role, batch in last.items() if "collapse" not in ending else ():
            probe = measure_probe(resident.models[role].policy, batch.sequences)
            resident.progress[role].probe = probe
    except NonFiniteError as error:
        ending = {"collapse": str(error), "step": step}

    reached = parent.info["step"] + len(history)
    info = {
        "step": reached,
        "scheduled": reached % limits.every_steps == 0,
        "healthy_until": max(own.healthy_until() for own in resident.progress.values()),
        "rate_scale": lr_scale,
        "bases": {role: update.base.identity for role, update in job.updates.items()},
        "metrics": history,
        "failures": failures_in(history, job),
        "openings": sorted(openings),
        "load_seconds": load_seconds,
        "server_seconds": server_seconds(),
        "placements": resident.placements(),
        "peak_memory": peak_memory(),
        **ending,
    }
    if redo:
        info |= {key: redo.info[key] for key in ("scheduled", "budget_minutes") if key in redo.info}
    episodes = [episode for batch in last.values() for episode in batch.episodes]
    return _store(parent, resident, episodes, votes, info)


@step_task(retry=False)
def update(batch: Batch, learner: Any, lr: float, seed: int, interrupt: Interrupt) -> Batch:
    """If this fails, the segment is retried, and first restores its parent's weights."""
    if not batch.minibatches:  # The filter kept nothing.
        return batch
    metrics = learner.update(batch.minibatches, lr, seed, interrupt)
    return replace(batch, metrics=batch.metrics | metrics)


def _take_step(
    step: int,
    batches: Iterator[dict[str, Batch]],
    resident: Resident,
    job: Job,
    lr_scale: float,
) -> tuple[dict[str, Batch], dict[str, float]]:
    """Returns the batch of each role that is still in training, and the step's metrics."""
    interrupt, began = current_run().interrupt, time.monotonic()
    trained: dict[str, Batch] = {}
    interrupt.check()
    with training_step(step):
        if (by_role := next(batches, None)) is None:
            raise OutOfBatches
        for role, own in job.updates.items():
            if step <= own.train.steps:
                lr, seed = lr_scale * own.train.lr_at(step), derive_seed(own.seed, step)
                # Once one role is updated, a stop must wait, or the roles would be a step apart.
                stop = Interrupt() if trained else interrupt
                trained[role] = update(by_role[role], resident.learners[role], lr, seed, stop)
    shared = {"train/step": step, "seconds/step": time.monotonic() - began}
    metrics = dict(shared)
    for role, batch in trained.items():
        resident.progress[role].add_step(batch.metrics, batch.problems, job.updates[role].guard)
        resident.progress[role].waiting = list(batch.waiting)
        metrics |= {role_prefix(role) + name: v for name, v in (batch.metrics | shared).items()}
    return trained, metrics


def _reason_to_end(resident: Resident, job: Job) -> dict[str, Any]:
    for role, own in job.updates.items():
        history = resident.progress[role].history
        if reason := guard.collapse(history, own.guard):
            return {"collapse": reason}
        if reason := guard.early_stop(history, own.early_stop):
            return {"early_stop": reason}
    return {}


def _store(
    parent: Artifact,
    resident: Resident,
    episodes: list[Episode],
    votes: Votes,
    info: dict[str, Any],
) -> Artifact:
    """`info` is the segment's record. It outlives the weights, as do the last step's episodes."""
    run, parents = current_run(), [parent]

    def write(folder: Path) -> None:
        write_episodes(episodes, folder / "episodes.parquet")
        votes.write(folder)

    if episodes:
        sample = run.store.put("episodes", [parent], write)
        info["episodes"] = sample.model_dump(mode="json")
        parents.append(sample)
    if "collapse" in info:
        facts = {key: info[key] for key in ("collapse", "step", "rate_scale")}
        return run.store.put(
            "collapse", parents, lambda to: write_json(to / "collapse.json", facts), info
        )
    keep = partial(run.record.folder.keep, run.store)
    checkpoint = run.store.put("checkpoint", [parent], resident.save, info, keep)
    resident.holds = checkpoint.digest
    return checkpoint
