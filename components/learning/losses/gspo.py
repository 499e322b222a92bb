"""Group sequence policy optimization (Zheng et al., 2025): a reply is clipped as a whole."""

from pydantic import Field, NonNegativeFloat

from components.learning.losses import LossOutput, TokenBatch
from components.learning.losses.surrogate import Surrogate, clipped_losses, ratio_of
from components.types import Aggregation


class Gspo(Surrogate):
    """The paper's GSPO-token, which is GSPO wherever a reply's tokens share one advantage."""

    aggregation: Aggregation = "seq-mean-token-mean"
    # A reply's ratio is clipped at 1 minus this. Both bounds are the paper's, for replies of
    # thousands of tokens. Short replies' ratios vary more.
    clip_low: float = Field(3e-4, ge=0, le=1)
    clip_high: NonNegativeFloat = 4e-4  # A reply's ratio is clipped at 1 plus this.

    def objective(self, tokens: TokenBatch) -> LossOutput:
        logprobs = tokens.logprobs
        of_reply = tokens.sequence_mean(logprobs - tokens.old_logprobs)[tokens.sequence]
        # Its value is the reply's geometric mean ratio, and its gradient is the token's own.
        ratio = ratio_of(of_reply.detach() + (logprobs - logprobs.detach()))
        return clipped_losses(ratio, tokens.advantages, self.clip_low, self.clip_high)
