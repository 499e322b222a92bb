"""PPO's clipped objective, which GRPO, GiGPO and the other advantage estimators all train with."""

from typing import TYPE_CHECKING

from pydantic import Field, NonNegativeFloat

from components.learning.losses import Loss, LossOutput, TokenBatch

if TYPE_CHECKING:
    from torch import Tensor

_MAX_LOG_RATIO = 20.0


class PolicyGradient(Loss):
    clip_low: float = Field(0.2, ge=0, le=1)
    clip_high: NonNegativeFloat = 0.28
    dual_clip: float | None = Field(3.0, gt=1)  # Bounds the ratio where the advantage is negative.
    entropy: NonNegativeFloat = 0.0
    kl: NonNegativeFloat | None = None  # 0 logs the KL without a penalty; None does not compute it.
    importance_cap: float = Field(2.0, ge=1)  # Bounds the weight that corrects for a vLLM sampler.

    def needs_reference(self) -> bool:
        return self.kl is not None

    def compute(self, tokens: TokenBatch) -> LossOutput:
        log_ratio = tokens.logprobs - tokens.old_logprobs
        ratio = log_ratio.clamp(-_MAX_LOG_RATIO, _MAX_LOG_RATIO).exp()
        clipped = ratio.clamp(1 - self.clip_low, 1 + self.clip_high)
        advantages = tokens.advantages
        losses = (-advantages * ratio).maximum(-advantages * clipped)
        if self.dual_clip is not None:
            losses = losses.minimum(-advantages * self.dual_clip).where(advantages < 0, losses)
        metrics = {"clip_share": ratio != clipped}
        if tokens.sampler_logprobs is not None:  # This is truncated importance sampling.
            gap = tokens.old_logprobs - tokens.sampler_logprobs
            metrics["importance_weight"] = importance = gap.exp().clamp(max=self.importance_cap)
            metrics["importance_capped_share"] = importance >= self.importance_cap
            losses = importance * losses
        losses = losses - self.entropy * tokens.entropies
        if self.kl is not None:
            metrics["kl"] = kl_estimate(tokens.logprobs, tokens.reference_logprobs)
            losses = losses + self.kl * metrics["kl"]
        return losses, metrics


def kl_estimate(logprobs: "Tensor", reference_logprobs: "Tensor") -> "Tensor":
    """Returns the k3 estimate of KL(policy, reference), which is unbiased and never negative."""
    log_ratio = (reference_logprobs - logprobs).clamp(-_MAX_LOG_RATIO, _MAX_LOG_RATIO)
    return log_ratio.expm1() - log_ratio
