"""A recipe is rounds of phases."""

from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

from pydantic import Field, InstanceOf, PositiveInt, model_validator

from tasks.config.command import CommandConfig
from tasks.config.logs import LogPhase, TracePhase
from tasks.config.phase import ClientPhase, Phase, RolloutPhase, TeamPhase

# The settings of a phase, by the value of its `batches`. See tasks/batches for what each does.
PHASES: dict[str, type[Phase]] = {
    "rollouts": RolloutPhase,
    "team": TeamPhase,
    "clients": ClientPhase,
    "logs": LogPhase,
    "traces": TracePhase,
}

Kind = TypeVar("Kind", bound=Phase, covariant=True)

_REHEARSAL_BANKS = {"proxy_banks": 1, "proxy_size": 32, "held_out": False}


@dataclass(frozen=True)
class PlannedPhase(Generic[Kind]):
    """One phase of one round."""

    settings: Kind
    name: str  # Empty if the recipe has only one phase.
    round: int
    suffix: str  # It is recorded as the run `NAME-suffix` or, with no suffix, as the run itself.
    deadline_minutes: float | None  # Its share of the budget, plus those of the phases before it.
    final: Phase  # The recipe's last phase. No phase may train on the problems in its banks.
    rehearses: Phase | None  # In a rehearsal, the settings before they were cut short.


class Recipe(CommandConfig):
    recipe: str
    # How many times the recipe's phases are repeated, each time from the last model.
    rounds: PositiveInt = 1
    # Carries on from this run's newest checkpoint, even though settings have changed.
    resume_from: str | None = None
    rehearse: bool = False  # Takes three steps, and estimates the full run's time, memory and disk.
    # The phases to train in turn, by name. `phases.NAME.KEY=` sets a key for one of them alone.
    phases: dict[str, InstanceOf[Phase]] = Field(exclude=True, min_length=1)
    replay_of: dict[str, Any] | None = Field(None, exclude=True)  # Facts of the run to replay.

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.resume_from and self.rehearse:
            raise ValueError("rehearse=true starts from the base; leave out resume_from")
        for name, phase in self.phases.items():
            phase.check_recipe(self.rounds, self.rehearse)
            if _shared(phase) != _shared(self.first):
                raise ValueError(
                    f"phases.{name}: a phase trains the model that the one before it left, so all "
                    "must name the same model, roles, runner and budget_minutes"
                )
        return self

    @property
    def first(self) -> Phase:
        return next(iter(self.phases.values()))

    @property
    def name(self) -> str:
        return self.run_name(self.first.run_stem(self.recipe)) + "-rehearsal" * self.rehearse

    def dump(self) -> dict[str, Any]:
        """The settings of a recipe's only phase stand at the top level, as they do in its YAML."""
        phases = {name: phase.model_dump(mode="json") for name, phase in self.phases.items()}
        return super().dump() | phases.get("", {"phases": phases})

    def plan(self) -> list[list[PlannedPhase[Phase]]]:
        """The phases of each round. A rehearsal has one round, and small banks."""
        rounds = range(1, 1 + (1 if self.rehearse else self.rounds))
        order = [(number, name) for number in rounds for name in self.phases]
        final = self.phases[order[-1][1]]

        def planned(number: int, name: str) -> PlannedPhase[Phase]:
            full, place = self.phases[name], 1 + order.index((number, name))
            has_rounds = len(rounds) > 1 or full.must_match_proxy
            suffix = "-".join(filter(None, [f"round-{number}" * has_rounds, name]))
            if place == len(order) and not full.must_match_proxy:
                suffix = ""  # Its model is sure to be the run's model.
            if self.rehearse:
                banks = full.evaluation.model_copy(update=_REHEARSAL_BANKS)
                short = full.model_copy(update={"evaluation": banks})
                return PlannedPhase(short, name, number, suffix, None, short, full)
            deadline = full.budget_minutes and full.budget_minutes * place / len(order)
            return PlannedPhase(full, name, number, suffix, deadline, final, None)

        return [[planned(number, name) for name in self.phases] for number in rounds]


def _shared(phase: Phase) -> list[Any]:
    models = {role: (s.model.path, s.model.scratch) for role, s in phase.by_role().items()}
    return [models, phase.runner, phase.budget_minutes]
