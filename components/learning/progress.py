"""How far training has come: all of a checkpoint that is not a tensor."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic import BaseModel

from components.io.files import read_json, write_json
from components.learning.guard import GuardSettings, Vitals, examine, healthy_until
from components.models.card import Probe
from components.types import Episode


class Progress(BaseModel):
    """There is no RNG state or data position to save: both follow from the seed and the step."""

    history: list[Vitals] = []
    tuning_steps: int = 0  # Those on logs, which have no vitals.
    updates: int = 0
    seen: set[str] = set()
    probe: Probe | None = None

    @property
    def step(self) -> int:
        return len(self.history) + self.tuning_steps

    def healthy_until(self) -> int:
        return healthy_until(self.history) + self.tuning_steps

    def add_tuning_step(self, tasks: Iterable[str], metrics: dict[str, float]) -> None:
        self.tuning_steps += 1
        self.updates += metrics["train/grad_norm"] > 0
        self.seen.update(tasks)

    def add_step(
        self, episodes: Sequence[Episode], metrics: dict[str, float], guard: GuardSettings
    ) -> None:
        vitals = Vitals(
            reward_std=metrics["rollout/reward_std"],
            valid_share=metrics["rollout/valid_share"],
            entropy=metrics["rollout/entropy"],
            solve_rate=metrics["rollout/solve_rate"],
            empty=metrics["filter/kept_share"] == 0,
        )
        self.history.append(examine(self.history, vitals, guard))
        self.updates += metrics.get("train/grad_norm", 0) > 0
        self.seen.update(episode.problem for episode in episodes)

    def write(self, folder: Path) -> None:
        write_json(folder / "progress.json", self.model_dump() | {"seen": sorted(self.seen)})

    @classmethod
    def read(cls, folder: Path) -> "Progress":
        return cls(**read_json(folder / "progress.json"))
