"""The settings of rollouts, the optimizer, the learner's processes and training on logs."""

import math
from typing import Any, ClassVar, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from components.common.settings import Settings
from components.common.user_code import PlayLimits


class Ramp(Settings):
    until_step: PositiveInt  # The last step to which this limit applies.
    groups: PositiveInt  # The most groups in a step until then.


class RolloutSettings(PlayLimits):
    groups: PositiveInt = 8  # How many problems are played in each step.
    # Fewer groups in the first steps, as in `[{until_step:50,groups:5}]`.
    ramp: tuple[Ramp, ...] = ()
    # The episodes for each problem. It is TRL's `num_generations`.
    group_size: int = Field(16, ge=2)
    # The sampling temperature in training. There is no top-p or top-k, since they would skew the
    # ratios.
    temperature: PositiveFloat = 1.0
    # With vLLM, rollouts are played up to this many steps ahead of the update.
    max_staleness: NonNegativeInt = 0
    max_refills: NonNegativeInt = 0  # How often a step may replace groups whose returns all tie.
    # Up to this share of a step's groups go to problems that were failed before, in place of new
    # ones.
    revisit_share: float = Field(0.0, ge=0, lt=1)

    def is_adaptive(self) -> bool:
        """Whether a step's problems depend on how earlier ones went."""
        return bool(self.max_refills or self.revisit_share)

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


class LearnerSettings(Settings):
    """How an update is spread over processes. These settings do not change its result."""

    processes: PositiveInt = 1  # How many processes share each update.
    # `ddp` gives each process the whole model. `fsdp` shards weights, gradients and moments, and
    # takes no `model.four_bit` or `train.offload_optimizer`.
    strategy: Literal["ddp", "fsdp"] = "ddp"
    # One of this machine's GPUs for each process, and none of `sampler.gpus`. By default they are
    # the first ones. On a machine with none, the processes share the CPU's threads.
    gpus: tuple[NonNegativeInt, ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.processes == 1 and (self.gpus or self.strategy == "fsdp"):
            raise ValueError("learner.strategy and learner.gpus need learner.processes above 1")
        if self.gpus and not len(self.gpus) == len(set(self.gpus)) == self.processes:
            raise ValueError(f"learner.gpus must name {self.processes} different GPUs")
        return self


class Cooldown(Settings):
    """Between these steps the lr falls linearly to `share` of its value, and then stays there.

    Unlike a schedule it does not depend on `train.steps`, so a run can still be made longer.
    """

    from_step: NonNegativeInt  # The learning rate starts to fall at this step.
    to_step: PositiveInt  # It stops falling at this step.
    share: float = Field(0.1, gt=0, le=1)  # It ends at this share of `train.lr`, and stays there.

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.to_step <= self.from_step:
            raise ValueError("to_step must come after from_step")
        return self

    def factor(self, step: int) -> float:
        progress = (step - self.from_step) / (self.to_step - self.from_step)
        return 1 - (1 - self.share) * min(max(progress, 0), 1)


class TrainSettings(Settings):
    not_in_cache_key: ClassVar[tuple[str, ...]] = (
        "token_budget",
        "checkpoint_activations",
        "offload_optimizer",
    )

    steps: PositiveInt = 100  # How many batches are trained on.
    lr: PositiveFloat = 1e-4  # AdamW's learning rate.
    # How the learning rate changes over `train.steps`.
    schedule: Literal["constant", "linear", "cosine"] = "constant"
    warmup_steps: NonNegativeInt = 0  # The learning rate rises linearly over this many first steps.
    # Lowers the learning rate between two steps, as in `{from_step:75,to_step:125}`. Unlike a
    # schedule, it lets a run be made longer.
    cooldown: Cooldown | None = None
    weight_decay: NonNegativeFloat = 0.0  # AdamW's weight decay.
    max_grad_norm: PositiveFloat = 1.0  # The gradient is clipped to this norm.
    # The episodes of one optimizer step. With None, a whole batch is one step.
    minibatch_episodes: PositiveInt | None = None
    # The most tokens in one forward and backward pass. Lower it to save memory.
    token_budget: PositiveInt = 1024
    # Keeps only each layer's input, at the price of a second forward pass.
    checkpoint_activations: bool = False
    # Keeps Adam's moments in host memory: 8 bytes for each trained weight.
    offload_optimizer: bool = False

    def cache_key_fields(self) -> list[str]:
        """At a constant rate, a longer run takes the same first steps as a shorter one."""
        free = "steps" if self.schedule == "constant" else None
        return [name for name in super().cache_key_fields() if name != free]

    def lr_at(self, step: int) -> float:
        """Returns the learning rate of `step`, counted from 1."""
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


class ExampleSettings(Settings):
    """How logs are turned into training examples."""

    pairs: bool = False  # Whether to make preference pairs, as DPO needs.
    max_tokens: int = Field(4096, ge=32)  # A longer chat is cut into windows of this size.
    weight_by_reward: bool = False
    min_margin: PositiveFloat = 0.1  # Two attempts make a pair if their rewards differ by this.

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.weight_by_reward and self.pairs:
            raise ValueError("weight_by_reward needs method=sft")
        return self


class LogTrainSettings(TrainSettings):
    """The `train` section of a recipe that trains on logs."""

    # How many batches are trained on. With None, `train.epochs` decides.
    steps: PositiveInt | None = None  # type: ignore[assignment]
    epochs: PositiveFloat = 1  # How many passes are made over the examples.
    batch_size: PositiveInt = 8  # The number of windows or pairs in one step.
    # Shuffles examples that share over half of their tokens as one, so that a step computes their
    # shared start once. Logs that all share one long prompt gain nothing.
    batch_by_prefix: bool = False
    # The learning rate rises linearly over this share of the steps.
    warmup_share: float = Field(0.0, ge=0, lt=1)
    # The length of a window. Longer logs are trained in several.
    max_tokens: int = Field(4096, ge=32)
    # In SFT, weights each log by 1 + its score, scaled to a mean of 1.
    weight_by_reward: bool = False
    min_margin: PositiveFloat = 0.1  # In DPO, the least gap in score that makes two logs a pair.

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.minibatch_episodes:
            raise ValueError("minibatch_episodes is for online training; set train.batch_size")
        return self

    def example_settings(self, pairs: bool) -> ExampleSettings:
        shared = self.model_dump(include=set(ExampleSettings.model_fields))
        return ExampleSettings(pairs=pairs, **shared)

    def sized(self, examples: int) -> TrainSettings:
        """Returns these settings with the steps and the warm-up fixed for this many examples."""
        steps = self.steps or math.ceil(self.epochs * examples / min(self.batch_size, examples))
        warmup = max(self.warmup_steps, math.ceil(self.warmup_share * steps))
        shared = self.model_dump(include=set(TrainSettings.model_fields))
        return TrainSettings(**shared | {"steps": steps, "warmup_steps": warmup})
