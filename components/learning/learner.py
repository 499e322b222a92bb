"""The policy-gradient update. It takes per-token arrays, and knows no algorithm by name."""

import copy
from collections import Counter
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from components.common.errors import NonFiniteError
from components.common.interrupt import Interrupt
from components.learning.checkpoints import Checkpointed, whole
from components.learning.examples import Example
from components.learning.losses import clipped_loss, kl_estimate
from components.learning.memory import checkpoint_activations, make_optimizer
from components.learning.packing import Pack, fold
from components.learning.scoring import score_targets
from components.learning.settings import LossSettings, TrainSettings
from components.models.loading import trainable
from components.models.policy import Policy


class Learner(Checkpointed):
    """Build it before changing the weights: the KL is measured from the policy as it is now."""

    def __init__(
        self,
        policy: Policy,
        train: TrainSettings,
        loss: LossSettings,
        temperature: float,
        packed: bool,
        own_episodes: bool = True,
    ) -> None:
        """Without `own_episodes`, other code or older weights sampled, and the gap is corrected."""
        self.policy = policy
        self._train, self._loss, self._temperature = train, loss, temperature
        self._budget = train.token_budget if packed else 0
        self._corrects = not own_episodes
        self._frozen: Policy | None = None
        if loss.kl is not None and not policy.has_adapter:
            frozen = copy.deepcopy(policy.model).requires_grad_(False)
            self._frozen = Policy(frozen, policy.dtype)
        if train.checkpoint_activations:
            checkpoint_activations(policy.model)
        self._distribute()
        self.weights = trainable(policy.model)
        self.optimizer = make_optimizer(self.weights, train)

    def update(
        self, minibatches: Sequence[Sequence[Example]], rate: float, interrupt: Interrupt
    ) -> dict[str, float]:
        """An optimizer step for each minibatch. An interrupt leaves the weights as they were."""
        for group in self.optimizer.param_groups:
            group["lr"] = rate
        totals: Counter[str] = Counter()
        gap: dict[str, float] = {}
        folded = [self._fold(examples) for examples in minibatches]
        if self._corrects:
            self._score_before_update([pack for packs in folded[1:] for pack in packs], interrupt)
        for number, packs in enumerate(folded):
            # After the first optimizer step, stopping would leave half an update.
            sums = self._accumulate(packs, interrupt if number == 0 else Interrupt())
            if number == 0:  # Later minibatches see weights that have moved on.
                gap["train/sampler_gap"] = sums["gap"] / sums["targets"]
            totals.update(sums | {"grad_norm": self._step()})
        per_token = ["entropy", "clip_share"] + ["kl"] * (self._loss.kl is not None)
        per_token += ["importance_weight", "importance_capped_share"] * self._corrects
        return {
            **gap,
            **{f"train/{name}": totals[name] / totals["targets"] for name in per_token},
            **{f"train/{name}": totals[name] / len(minibatches) for name in ("loss", "grad_norm")},
            "train/lr": rate,
            "tokens/train_raw": sum(len(e.ids) for examples in minibatches for e in examples),
            "tokens/train_distinct": totals["tokens"],
        }

    def backward(self, examples: Sequence[Example], interrupt: Interrupt) -> dict[str, float]:
        """Leave the gradient of the batch's loss in the weights, and return sums for logging."""
        return self._accumulate(self._fold(examples), interrupt)

    # A learner of several processes replaces these four, and `_accumulate`.

    def _distribute(self) -> None:
        """Before the optimizer is made."""

    def _fold(self, examples: Sequence[Example]) -> list[Pack]:
        return list(fold(examples, self._budget))

    def _scores(self, policy: Policy, pack: Pack) -> tuple[Tensor, Tensor]:
        return score_targets(policy, pack, self._temperature)

    def _check(self, interrupt: Interrupt) -> None:
        interrupt.check()

    @torch.no_grad()
    def _score_before_update(self, packs: Iterable[Pack], interrupt: Interrupt) -> None:
        for pack in packs:
            self._check(interrupt)
            pack.start_logprobs = self._scores(self.policy, pack)[0].tolist()

    def _accumulate(self, packs: Sequence[Pack], interrupt: Interrupt) -> dict[str, float]:
        self.optimizer.zero_grad()
        sums: Counter[str] = Counter()
        for pack in packs:
            self._check(interrupt)
            sums.update(self._backward(pack))
        return dict(sums)

    def _backward(self, pack: Pack) -> dict[str, float]:
        settings = self._loss
        weights, advantages, sampled = (
            self.policy.tensor(values, torch.float32)
            for values in (pack.weights, pack.advantages, pack.old_logprobs)
        )
        reference = None if settings.kl is None else self._reference_logprobs(pack)
        logprobs, entropies = self._scores(self.policy, pack)
        kl = torch.zeros_like(logprobs) if reference is None else kl_estimate(logprobs, reference)
        # The ratio is clipped around `start`. What lies between that and the sampler is a weight.
        start = sampled
        if pack.start_logprobs is not None:
            start = self.policy.tensor(pack.start_logprobs, torch.float32)
        elif self._corrects:
            start = logprobs.detach()
        importance = (start - sampled).exp().clamp(max=settings.importance_cap)
        losses = importance * clipped_loss(logprobs, start, advantages, settings)
        loss = (weights * (losses - settings.entropy * entropies + (settings.kl or 0) * kl)).sum()
        loss.backward()
        ratio = (logprobs.detach() - start).exp()
        return {
            "loss": loss.item(),
            "entropy": entropies.sum().item(),
            "kl": kl.sum().item(),
            "gap": (logprobs.detach() - sampled).abs().sum().item(),
            "importance_weight": importance.sum().item(),
            "importance_capped_share": int((importance >= settings.importance_cap).sum()),
            "clip_share": int(
                ((ratio < 1 - settings.clip_low) | (ratio > 1 + settings.clip_high)).sum()
            ),
            "targets": len(pack.nodes),
            "tokens": len(pack.tree),
        }

    @torch.no_grad()
    def _reference_logprobs(self, pack: Pack) -> Tensor:
        if self._frozen is not None:
            return self._scores(self._frozen, pack)[0]
        with self.policy.model.disable_adapter():
            return self._scores(self.policy, pack)[0]

    def _step(self) -> float:
        weights = list(self.weights.values())
        norm = whole(torch.nn.utils.clip_grad_norm_(weights, self._train.max_grad_norm))
        if not norm.isfinite():
            raise NonFiniteError("the gradient is not finite")
        self.optimizer.step()
        self.optimizer.zero_grad()
        if not whole(torch.nn.utils.get_total_norm(weights)).isfinite():
            raise NonFiniteError("the weights are not finite")
        return float(norm)
