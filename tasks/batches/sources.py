"""The sources of batches. A new one also needs its settings in `tasks.config.recipe.PHASES`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tasks.adopt import PhaseResult
from tasks.batches import clients, logs, rollouts, traces
from tasks.config.recipe import PlannedPhase
from tasks.runtime.inputs import Models, Prepared


@dataclass(frozen=True)
class Source:
    # Takes the phase, the models that it starts from, and those that its round started from.
    prepare: Callable[[PlannedPhase[Any], Models, Models], Prepared]
    # Returns what it adds to the summary of a recipe that ends with it.
    summarize: Callable[[Sequence[PhaseResult]], dict[str, Any]] = lambda results: {}


SOURCES = {
    "rollouts": Source(rollouts.prepare),
    "team": Source(rollouts.prepare_team),
    "clients": Source(clients.prepare),
    "logs": Source(logs.prepare, logs.summarize),
    "traces": Source(traces.prepare, traces.summarize),
}


def prepare(phase: PlannedPhase[Any], bases: Models, round_start: Models) -> Prepared:
    return SOURCES[phase.settings.batches].prepare(phase, bases, round_start)
