"""The model, sampler and optimizer that stay in memory from step to step."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from components.learning.progress import Progress, measure_probe
from components.sampling.loaded import LoadedModel
from components.types import Ids

if TYPE_CHECKING:
    from components.learning.distributed import DistributedLearner
    from components.learning.learner import Learner


class Trainer:
    def __init__(
        self, player: LoadedModel, learner: "Learner | DistributedLearner", holds: str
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
        self.progress.probe = measure_probe(self.player.policy, trained_on)

    def save(self, folder: Path) -> None:
        self.learner.save(folder)
        self.progress.write(folder)
