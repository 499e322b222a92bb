"""Direct preference optimization (Rafailov et al., 2023), with the sigmoid loss."""

from pydantic import NonNegativeFloat, PositiveFloat

from components.learning.losses import Loss, LossOutput, TokenBatch


class Dpo(Loss):
    learns_from = "pairs"

    beta: PositiveFloat = 0.1  # DPO's beta. It may also be written `train.beta`.
    # The weight of an added SFT loss on each pair's chosen side. It may also be written
    # `train.sft_weight`.
    sft_weight: NonNegativeFloat = 0.0

    def needs_reference(self) -> bool:
        return True

    def compute(self, tokens: TokenBatch) -> LossOutput:
        rewards = self.beta * tokens.sequence_sum(tokens.logprobs - tokens.reference_logprobs)
        margins = rewards[0::2] - rewards[1::2]
        losses = (-margins).logaddexp(margins.new_zeros(()))  # This is -log(sigmoid(margin)).
        losses = losses - self.sft_weight * tokens.sequence_mean(tokens.logprobs)[0::2]
        return losses[tokens.sequence // 2], {"preference_accuracy": margins > 0, "margin": margins}
