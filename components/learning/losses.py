"""Per-token losses."""

import torch
from torch import Tensor

from components.learning.settings import LossSettings

_MAX_LOG_RATIO = 20.0


def clipped_loss(
    logprobs: Tensor, old_logprobs: Tensor, advantages: Tensor, settings: LossSettings
) -> Tensor:
    """PPO's clipped surrogate. The dual clip bounds what a negative advantage can cost."""
    ratio = (logprobs - old_logprobs).clamp(-_MAX_LOG_RATIO, _MAX_LOG_RATIO).exp()
    clipped = ratio.clamp(1 - settings.clip_low, 1 + settings.clip_high)
    loss = torch.maximum(-advantages * ratio, -advantages * clipped)
    if settings.dual_clip is None:
        return loss
    return torch.where(advantages < 0, torch.minimum(loss, -advantages * settings.dual_clip), loss)


def kl_estimate(logprobs: Tensor, reference_logprobs: Tensor) -> Tensor:
    """The k3 estimate of KL(policy, reference): unbiased, and never negative."""
    log_ratio = (reference_logprobs - logprobs).clamp(-_MAX_LOG_RATIO, _MAX_LOG_RATIO)
    return torch.expm1(log_ratio) - log_ratio
