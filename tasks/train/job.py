"""What a phase hands to the training stage."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

from components.common.settings import Settings
from components.common.targets import Section
from components.learning.guard import EarlyStopSettings, GuardSettings
from components.learning.settings import LearnerSettings, TrainSettings
from components.models.settings import ModelSettings
from components.types import POLICY, Artifact, Batches
from tasks.base import Model
from tasks.config.phase import Phase
from tasks.rollout import Role


class Update(Settings):
    """How one role's model is trained."""

    not_in_cache_key: ClassVar[tuple[str, ...]] = ("learner", "card")

    base: Model
    model: ModelSettings
    seed: int
    train: TrainSettings
    loss: Section
    temperature: float = 1.0  # The loss sees the distribution that was sampled from.
    guard: GuardSettings
    early_stop: EarlyStopSettings | None = None
    learner: LearnerSettings
    card: dict[str, Any]  # What its export remembers of the phase.

    @classmethod
    def of(cls, phase: Phase, base: Model, **changes: Any) -> "Update":
        own = {name: value for name, value in phase if name in cls.model_fields}
        return cls(**own | {"base": base, "card": phase.card_settings()} | changes)


class Job(Settings):
    """All that decides the weights at any step, and so the cache key of every segment."""

    not_in_cache_key: ClassVar[tuple[str, ...]] = ("roles",)  # `batches` has what matters of them.

    roles: dict[str, Role]  # Every model that is loaded, including those that are not trained.
    updates: dict[str, Update]  # By role.
    batches: Batches | None  # None if there is nothing to learn from.


@dataclass(frozen=True)
class Prepared:
    """A phase whose data is ready."""

    job: Job
    steps: int
    every_steps: int  # Between scored checkpoints.
    scorer: Any = None  # A `Scorer` of tasks/evaluate.py, if there are banks.
    banks: dict[str, Artifact] = field(default_factory=dict)  # By split.
    # If false, the last checkpoint is exported, and the export is scored on the proxy bank too.
    selects_on_proxy: bool = True
    before_export: Callable[[Artifact], None] = lambda checkpoint: None
    judged: Artifact | None = None  # The scores of the logs that it trains on.

    def final_banks(self) -> dict[str, Artifact]:
        """The banks that the export is scored on. Its checkpoint may have a proxy score already."""
        return {
            s: bank for s, bank in self.banks.items() if s != "proxy" or not self.selects_on_proxy
        }


def role_prefix(role: str) -> str:
    """A team's checkpoint has a folder for each role, and its metrics are named in the same way."""
    return "" if role == POLICY else f"{role}/"
