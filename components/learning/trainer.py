"""The model, sampler and optimizer that stay in memory from step to step."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from components.learning.progress import Progress
from components.models.card import Probe
from components.sampling.loaded import LoadedModel
from components.types import Ids

if TYPE_CHECKING:
    from components.learning.learner import Learner
    from components.learning.learners import Learners
    from components.learning.tuner import Tuner

_PROBE_TOKENS = 512


class Trainer:
    def __init__(
        self, player: LoadedModel, learner: "Learner | Learners | Tuner", holds: str
    ) -> None:
        self.player: Any = player
        self.learner: Any = learner
        self.progress = Progress()
        # The digest of the checkpoint in memory. None while the weights are no checkpoint's.
        self.holds: str | None = holds

    def restore(self, folder: Path, digest: str) -> None:
        self.holds = None
        self.learner.restore(folder)
        self.progress = Progress.read(folder)
        self.holds = digest

    def measure_probe(self, trained_on: Sequence[Ids]) -> None:
        """Note the live policy's log-probs on two real sequences. The export must match them."""
        sequences = [ids[-_PROBE_TOKENS:] for ids in (trained_on[0], trained_on[-1])]
        self.progress.probe = Probe(
            ids=[list(ids) for ids in sequences],
            logprobs=[self.player.policy.sequence_logprobs(ids) for ids in sequences],
            dtype=self.player.policy.dtype_name,
        )

    def save(self, folder: Path) -> None:
        self.learner.save(folder)
        self.progress.write(folder)
