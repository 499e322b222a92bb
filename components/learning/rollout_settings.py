"""How many episodes are played for each training step."""

from typing import Any

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from components.common.settings import Settings


class Ramp(Settings):
    until_step: PositiveInt
    groups: PositiveInt


class RolloutSettings(Settings):
    groups: PositiveInt = 8
    ramp: tuple[Ramp, ...] = ()  # Caps on `groups` in the first steps.
    group_size: int = Field(16, ge=2)
    temperature: PositiveFloat = 1.0
    max_staleness: NonNegativeInt = 0  # Above 0, later rollouts overlap the update.

    def groups_at(self, step: int) -> int:
        return min([self.groups, *(cap.groups for cap in self.ramp if step <= cap.until_step)])

    @model_validator(mode="before")
    @classmethod
    def _refuse_truncation(cls, data: Any) -> Any:
        for key in ("top_p", "top_k", "min_p"):
            if isinstance(data, dict) and key in data:
                raise ValueError(
                    f"rollout.{key} is refused for training: it samples from another distribution "
                    "than the one that is trained, which skews every ratio. Lower "
                    "rollout.temperature instead"
                )
        return data
