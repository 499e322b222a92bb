"""What the policy-gradient losses share: bonuses, the KL penalty and the sampler's correction."""

from abc import abstractmethod
from typing import TYPE_CHECKING

from pydantic import Field, NonNegativeFloat

from components.learning.losses import Loss, LossOutput, TokenBatch

if TYPE_CHECKING:
    from torch import Tensor

_MAX_LOG_RATIO = 20.0


class Surrogate(Loss):
    entropy: NonNegativeFloat = 0.0  # The weight of the entropy bonus.
    # Weights KL(uniform, policy) among `choices`. The entropy bonus fades as a choice becomes rare,
    # and this does not, so a policy that is sure of a wrong move still tries the others.
    uniform: NonNegativeFloat = 0.0
    # The weight of the KL to the starting policy. 0 only logs it, and None does not compute it.
    kl: NonNegativeFloat | None = None
    # Bounds the importance weight that corrects for a vLLM sampler.
    importance_cap: float = Field(2.0, ge=1)

    @abstractmethod
    def objective(self, tokens: TokenBatch) -> LossOutput:
        """The loss of each token, from its advantage and its ratio to the old policy."""

    def needs_reference(self) -> bool:
        return self.kl is not None

    def compute(self, tokens: TokenBatch) -> LossOutput:
        losses, metrics = self.objective(tokens)
        if tokens.sampler_logprobs is not None:  # This is truncated importance sampling.
            gap = tokens.old_logprobs - tokens.sampler_logprobs
            metrics["importance_weight"] = importance = gap.exp().clamp(max=self.importance_cap)
            metrics["importance_capped_share"] = importance >= self.importance_cap
            losses = importance * losses
        losses = losses - self.entropy * tokens.entropies
        if self.uniform and tokens.kl_from_uniform is not None:
            losses = losses + self.uniform * tokens.kl_from_uniform
        if self.kl is not None:
            metrics["kl"] = kl_estimate(tokens.logprobs, tokens.reference_logprobs)
            losses = losses + self.kl * metrics["kl"]
        return losses, metrics


def ratio_of(log_ratio: "Tensor") -> "Tensor":
    return log_ratio.clamp(-_MAX_LOG_RATIO, _MAX_LOG_RATIO).exp()


def clipped_losses(ratio: "Tensor", advantages: "Tensor", low: float, high: float) -> LossOutput:
    """PPO's pessimistic bound: nothing is gained by a ratio outside [1 - low, 1 + high]."""
    clipped = ratio.clamp(1 - low, 1 + high)
    losses = (-advantages * ratio).maximum(-advantages * clipped)
    return losses, {"clip_share": ratio != clipped}


def kl_estimate(logprobs: "Tensor", reference_logprobs: "Tensor") -> "Tensor":
    """Returns the k3 estimate of KL(policy, reference), which is unbiased and never negative."""
    log_ratio = (reference_logprobs - logprobs).clamp(-_MAX_LOG_RATIO, _MAX_LOG_RATIO)
    return log_ratio.expm1() - log_ratio
