"""The model, sampler and optimizer that stay in memory from step to step."""

from collections.abc import Sequence
from pathlib import Path

import torch

from components.agents.player import Player
from components.episode import Episode, Ids
from components.errors import NonFiniteError
from components.learning import checkpoints
from components.learning.examples import Example
from components.learning.learner import Learner
from components.learning.packing import fold
from components.learning.progress import Progress
from components.learning.scoring import score_targets
from components.models.card import Probe

_PROBE_TOKENS = 512


class Trainer:
    def __init__(self, player: Player, learner: Learner, holds: str) -> None:
        self.player = player
        self.learner = learner
        self.progress = Progress()
        # The digest of the checkpoint in memory. None while the weights are no checkpoint's.
        self.holds: str | None = holds

    def restore(self, folder: Path, digest: str) -> None:
        self.holds = None
        checkpoints.load_weights(folder, self.learner.weights)
        checkpoints.load_optimizer(folder, self.learner.weights, self.learner.optimizer)
        self.progress = Progress.read(folder)
        self.holds = digest

    def measure_probe(self, episodes: Sequence[Episode]) -> None:
        """Note the live policy's log-probs on two real turns. The export must match them."""
        turns = episodes[0].turns[-1], episodes[-1].turns[-1]
        sequences = [(t.prompt_ids + t.completion.ids)[-_PROBE_TOKENS:] for t in turns]
        self.progress.probe = Probe(
            ids=[list(ids) for ids in sequences],
            logprobs=[self._logprobs(ids) for ids in sequences],
            dtype=str(self.player.policy.dtype).removeprefix("torch."),
        )

    def save(self, folder: Path) -> None:
        checkpoints.save_tensors(folder, self.learner.weights, self.learner.optimizer)
        self.progress.write(folder)

    @torch.no_grad()
    def _logprobs(self, ids: Ids) -> list[float]:
        zeros = [0.0] * (len(ids) - 1)
        example = Example(ids, range(1, len(ids)), zeros, zeros, zeros, [None] * len(zeros))
        logprobs, _ = score_targets(self.player.policy, next(fold([example], 0)), 1.0)
        if not logprobs.isfinite().all():
            raise NonFiniteError("the policy's logits are not finite")
        return logprobs.tolist()
