"""The typed config of each command. A default that no YAML sets is the one written here."""

from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from components.agents.env_loop import AgentSettings
from components.errors import RollforgeError
from components.evaluation.banks import EvaluationSettings
from components.files import json_digest
from components.learning.guard import EarlyStopSettings, GuardSettings
from components.learning.settings import LossSettings, TrainSettings
from components.models.settings import ModelSettings
from components.sampling.settings import SamplerSettings
from components.settings import Settings, explain
from components.text_files import user_path
from tasks.targets import EnvSection, FunctionSection, JudgeSection


class RunSettings(Settings):
    name: str | None = None

    @field_validator("name")
    @classmethod
    def _is_a_folder_name(cls, name: str | None) -> str | None:
        if name is None or (name[:1].isalnum() and len(name) <= 120 and "/" not in name):
            return name
        raise ValueError("must start with a letter or digit, hold no /, and be at most 120 long")


class RunnerSettings(Settings):
    name: Literal["local"] = "local"


class Ramp(Settings):
    until_step: PositiveInt
    groups: PositiveInt


class RolloutSettings(Settings):
    groups: PositiveInt = 8
    ramp: tuple[Ramp, ...] = ()  # Caps on `groups` in the first steps.
    group_size: int = Field(16, ge=2)
    temperature: PositiveFloat = 1.0
    max_staleness: NonNegativeInt = 0  # Above 0, later rollouts overlap the update.

    def groups_at(self, step: int) -> int:
        return min([self.groups, *(cap.groups for cap in self.ramp if step <= cap.until_step)])

    @model_validator(mode="before")
    @classmethod
    def _refuse_truncation(cls, data: Any) -> Any:
        for key in ("top_p", "top_k", "min_p"):
            if isinstance(data, dict) and key in data:
                raise ValueError(
                    f"rollout.{key} is refused for training: it samples from another distribution "
                    "than the one that is trained, which skews every ratio. Lower "
                    "rollout.temperature instead"
                )
        return data


class CheckpointSettings(Settings):
    every_steps: PositiveInt = 20
    every_minutes: PositiveFloat = 10
    keep: int = Field(3, ge=1, le=3)


class CommandConfig(Settings):
    home: Path = Path("outputs")
    run: RunSettings = RunSettings()

    @field_validator("home")
    @classmethod
    def _is_absolute(cls, home: Path) -> Path:
        return user_path(home).resolve()

    def digest(self) -> str:
        return json_digest(self.model_dump(mode="json", exclude={"home", "run"}))

    def run_name(self, stem: str) -> str:
        return self.run.name or f"{stem}-{self.digest()[:8]}"


class PlayConfig(CommandConfig):
    """All that it takes for a model to play an env and be scored."""

    model: ModelSettings
    sampler: SamplerSettings = SamplerSettings()
    env: EnvSection
    agent: AgentSettings = AgentSettings()
    evaluation: EvaluationSettings = EvaluationSettings()

    def play_settings(self) -> dict[str, Any]:
        """Those that change what given weights do."""
        keys: Any = {"model": {"chat_template", "dtype"}, "env": True, "agent": True}
        return self.model_dump(mode="json", include=keys)


class TrainConfig(PlayConfig):
    recipe: str
    seed: NonNegativeInt = Field(0, lt=2**63)
    runner: RunnerSettings = RunnerSettings()
    rollout: RolloutSettings = RolloutSettings()
    judge: JudgeSection
    advantage: FunctionSection
    filter: FunctionSection
    loss: LossSettings = LossSettings()
    train: TrainSettings = TrainSettings()
    checkpoints: CheckpointSettings = CheckpointSettings()
    guard: GuardSettings = GuardSettings()
    early_stop: EarlyStopSettings | None = None
    budget_minutes: PositiveFloat | None = None
    resume_from: str | None = None
    rehearse: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.resume_from and self.rehearse:
            raise ValueError("rehearse=true starts from the base; leave out resume_from")
        sampler = self.sampler
        if self.model.four_bit and sampler.urls:
            raise ValueError("model.four_bit cannot use sampler.urls: their base is not rounded")
        if self.rollout.max_staleness and (sampler.name != "vllm" or sampler.sleep):
            raise ValueError("rollout.max_staleness needs sampler=vllm, without sampler.sleep")
        return self

    def training_settings(self) -> dict[str, Any]:
        """Those that decide the weights at a given step. The rest may change without retraining."""
        own = {"seed", "rollout", "judge", "advantage", "filter", "loss", "guard", "early_stop"}
        settings = self.model_dump(mode="json", include=own) | self.play_settings()
        settings["model"] |= self.model.model_dump(mode="json", include={"lora", "four_bit"})
        if self.sampler.name == "vllm":
            settings["sampler"] = self.sampler.model_dump(include={"name", "context_tokens"})
        free = {"token_budget", "checkpoint_activations", "offload_optimizer"}
        free |= {"steps"} if self.train.schedule == "constant" else set()
        return settings | {"train": self.train.model_dump(mode="json", exclude=free)}


class EvaluateConfig(PlayConfig):
    source: str
    bank: str | None = Field(None, min_length=1)  # None: the held-out bank.
    trust_code: bool = False


class ReplayConfig(CommandConfig):
    source: str
    trust_code: bool = False


class CompareConfig(CommandConfig):
    runs: tuple[str, ...] = Field(min_length=1)
    split: Literal["auto", "held_out", "proxy"] = "auto"


Config = TypeVar("Config", bound=CommandConfig)


def parse(kind: type[Config], values: dict[str, Any]) -> Config:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise RollforgeError(explain(error)) from error


def check_stored_targets(stored: dict[str, Any], source: str) -> None:
    """A file from a run or a model may name our components, but never other code to run."""
    for key in ("python", "arguments", "urls"):  # A URL would be sent the user's VLLM_API_KEY.
        value = stored["sampler"].get(key) if isinstance(stored.get("sampler"), dict) else None
        if value and value != getattr(SamplerSettings(), key):
            raise RollforgeError(
                f"{source}: its sampler.{key} is {value}, and a program or server that a stored "
                "file names is not used unless you add trust_code=true"
            )
    packages = {"env": "envs", "judge": "judges", "advantage": "advantages", "filter": "filters"}
    for key, package in packages.items():
        target = stored[key].get("_target_") if isinstance(stored.get(key), dict) else None
        parts = str(target).split(".")
        ours = parts[:2] == ["components", package] and len(parts) <= 4
        if target is not None and not (ours and all(p.isidentifier() for p in parts)):
            raise RollforgeError(
                f"{source}: its {key} is {target}, and code that a stored file names is not run "
                "unless you add trust_code=true"
            )
