"""Scores an episode with a weighted mean of other judges."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Annotated, Self

from pydantic import AfterValidator, Field, NonNegativeFloat, model_validator

from components.common.targets import Section, build, checked
from components.judges.base import BatchJudge
from components.judges.outcome import OutcomeJudge
from components.judges.process import ProcessJudge
from components.types import Failure, Group, Judge, JudgeContext, Scores

JudgeSection = Annotated[Section, AfterValidator(partial(checked, Judge))]


class WeightedJudge(BatchJudge):
    """A judge of weight 0 is only reported. If any other judge gives no score, the mean is null."""

    # The judges to combine, by name, each with a `_target_`.
    judges: dict[str, JudgeSection] = Field(min_length=1)
    # Each judge's weight in the mean. A judge of weight 0 is only reported.
    weights: dict[str, NonNegativeFloat]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if set(self.weights) != set(self.judges):
            raise ValueError(f"weights must name each of the judges: {', '.join(self.judges)}")
        if taken := {"reward", "success"} & set(self.judges):
            raise ValueError(f"a judge cannot be called {taken.pop()}")
        if not sum(self.weights.values()):
            raise ValueError("at least one of the weights must be above 0")
        parts = [(judge, self.weights[name]) for name, judge in self._parts.items()]
        outcome = sum(weight for judge, weight in parts if isinstance(judge, OutcomeJudge))
        process = sum(weight * j.span() for j, weight in parts if isinstance(j, ProcessJudge))
        if 0 < outcome <= process:  # With outcomes of 0 and 1, a success adds `outcome`.
            raise ValueError(
                "with these weights a padded failure could beat a success; lower the process "
                "judge's weight, or raise the outcome's"
            )
        return self

    @cached_property
    def _parts(self) -> dict[str, Judge]:
        return {name: build(section) for name, section in self.judges.items()}

    def score_groups(
        self, groups: Sequence[Group], context: JudgeContext
    ) -> list[Sequence[Scores]]:
        given = {name: judge.score_groups(groups, context) for name, judge in self._parts.items()}
        return [
            [self._mean({name: given[name][g][i] for name in given}) for i in range(len(group))]
            for g, group in enumerate(groups)
        ]

    def compares(self) -> bool:
        return any(judge.compares() for judge in self._parts.values())

    def _mean(self, given: dict[str, Scores]) -> Scores:
        scores = {name: part.get("reward") for name, part in given.items()}
        if outcomes := [part["success"] for part in given.values() if "success" in part]:
            scores["success"] = outcomes[0]
        counted = [(name, scores[name], weight) for name, weight in self.weights.items() if weight]
        total = 0.0
        for name, value, weight in sorted(counted, key=lambda c: not isinstance(c[1], Failure)):
            if isinstance(value, Failure):
                return scores | {"reward": Failure(f"{name}: {value.reason}")}
            if value is None:
                return scores | {"reward": None}
            total += weight * value
        return scores | {"reward": total / sum(self.weights.values())}
