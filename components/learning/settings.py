"""The settings of an update."""

import math
from typing import Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from components.settings import Settings

Aggregation = Literal["token-mean", "seq-mean-token-mean", "seq-mean-token-sum"]


class LossSettings(Settings):
    aggregation: Aggregation = "token-mean"
    clip_low: float = Field(0.2, ge=0, le=1)
    clip_high: NonNegativeFloat = 0.28
    dual_clip: float | None = Field(3.0, gt=1)
    entropy: NonNegativeFloat = 0.0
    kl: NonNegativeFloat | None = None  # 0 logs the KL without a loss; None does not compute it.
    importance_cap: float = Field(2.0, ge=1)  # On the weight that corrects a server's episodes.


class Cooldown(Settings):
    """Between these steps the rate falls in a line to `share` of itself, and then stays there.

    Unlike a schedule it does not depend on `train.steps`, so a run can still be made longer.
    """

    from_step: NonNegativeInt
    to_step: PositiveInt
    share: float = Field(0.1, gt=0, le=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.to_step <= self.from_step:
            raise ValueError("to_step must come after from_step")
        return self

    def factor(self, step: int) -> float:
        progress = (step - self.from_step) / (self.to_step - self.from_step)
        return 1 - (1 - self.share) * min(max(progress, 0), 1)


class TrainSettings(Settings):
    steps: PositiveInt = 100
    lr: PositiveFloat = 1e-4
    schedule: Literal["constant", "linear", "cosine"] = "constant"
    warmup_steps: NonNegativeInt = 0
    cooldown: Cooldown | None = None
    weight_decay: NonNegativeFloat = 0.0
    max_grad_norm: PositiveFloat = 1.0
    minibatch_episodes: PositiveInt | None = None  # None: one optimizer step for the whole batch.
    token_budget: PositiveInt = 1024
    checkpoint_activations: bool = False
    offload_optimizer: bool = False

    def rate(self, step: int) -> float:
        """The learning rate of `step`, counted from 1."""
        return self._scheduled(step) * (self.cooldown.factor(step) if self.cooldown else 1)

    def _scheduled(self, step: int) -> float:
        if step <= self.warmup_steps:
            return self.lr * step / self.warmup_steps
        if self.schedule == "constant":
            return self.lr
        progress = (step - 1 - self.warmup_steps) / (self.steps - self.warmup_steps)
        if self.schedule == "linear":
            return self.lr * (1 - progress)
        return self.lr * (1 + math.cos(math.pi * progress)) / 2
