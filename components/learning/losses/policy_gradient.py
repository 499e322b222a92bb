"""PPO's clipped objective, the default for GRPO, GiGPO and the other advantage estimators."""

from pydantic import Field, NonNegativeFloat

from components.learning.losses import LossOutput, TokenBatch
from components.learning.losses.surrogate import Surrogate, clipped_losses, ratio_of


class PolicyGradient(Surrogate):
    clip_low: float = Field(0.2, ge=0, le=1)  # A token's ratio is clipped at 1 minus this.
    clip_high: NonNegativeFloat = 0.28  # A token's ratio is clipped at 1 plus this.
    # Bounds the ratio where the advantage is negative. None turns that off.
    dual_clip: float | None = Field(3.0, gt=1)

    def objective(self, tokens: TokenBatch) -> LossOutput:
        ratio, advantages = ratio_of(tokens.logprobs - tokens.old_logprobs), tokens.advantages
        losses, metrics = clipped_losses(ratio, advantages, self.clip_low, self.clip_high)
        if self.dual_clip is not None:
            losses = losses.minimum(-advantages * self.dual_clip).where(advantages < 0, losses)
        return losses, metrics
