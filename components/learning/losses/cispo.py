"""CISPO (MiniMax, 2025): the importance weight is clipped, so no token loses its gradient."""

from pydantic import Field, NonNegativeFloat

from components.learning.losses import LossOutput, TokenBatch
from components.learning.losses.surrogate import Surrogate, ratio_of


class Cispo(Surrogate):
    # A token's weight is at least 1 minus this. As in the paper, the default is no bound.
    clip_low: float = Field(1.0, ge=0, le=1)
    clip_high: NonNegativeFloat = 4.0  # A token's weight is at most 1 plus this.

    def objective(self, tokens: TokenBatch) -> LossOutput:
        ratio = ratio_of(tokens.logprobs.detach() - tokens.old_logprobs)
        weight = ratio.clamp(1 - self.clip_low, 1 + self.clip_high)
        return -weight * tokens.advantages * tokens.logprobs, {"clip_share": ratio != weight}
