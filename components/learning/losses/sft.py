"""Supervised fine-tuning: the cross-entropy of the assistant's tokens."""

from components.learning.losses import Loss, LossOutput, TokenBatch


class Sft(Loss):
    learns_from = "logs"
    uses_dropout = True

    def compute(self, tokens: TokenBatch) -> LossOutput:
        return -tokens.logprobs, {}
