"""The typed config of each command. A default that no YAML sets is the one written here."""

import re
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from components.agents.game import GameAgent
from components.common.errors import RollforgeError
from components.common.settings import Settings, explain, merged
from components.common.targets import Section, checked, resolve
from components.envs.base import BaseEnv, Env
from components.envs.tools import ToolEnv
from components.envs.weave import WeaveEnv
from components.evaluation.banks import EvaluationSettings
from components.io.bad_records import ReadSettings
from components.io.files import json_digest
from components.io.text_files import user_path
from components.judges.weighted import JudgeSection
from components.learning.guard import EarlyStopSettings, GuardSettings
from components.learning.losses.policy_gradient import PolicyGradient
from components.learning.settings import LearnerSettings, TrainSettings
from components.models.settings import ModelSettings
from components.sampling.settings import SamplerSettings

EnvSection = Annotated[Section, AfterValidator(partial(checked, BaseEnv))]
FunctionSection = Annotated[Section, AfterValidator(partial(checked, None))]


class RunSettings(Settings):
    name: str | None = None

    @field_validator("name")
    @classmethod
    def _is_a_folder_name(cls, name: str | None) -> str | None:
        if name is None or (name[:1].isalnum() and len(name) <= 120 and "/" not in name):
            return name
        raise ValueError("must start with a letter or digit, hold no /, and be at most 120 long")


class RunnerSettings(Settings):
    name: Literal["local", "ray"] = "local"
    address: str | None = None  # None: a cluster of the run's own, on this machine.
    workers: PositiveInt = 2  # Shards of each rollout, judging and evaluation.
    cpus: PositiveInt = 1  # What one shard asks of Ray.
    gpus: float = Field(0.0, ge=0, le=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.name == "local" and self.model_dump() != RunnerSettings.model_construct().__dict__:
            raise ValueError("these settings need runner=ray")
        if self.address is not None and not re.fullmatch(r"auto|[^\s/@]+:\d+", self.address):
            raise ValueError("address is the HOST:PORT of Ray's head, or auto")
        if self.name == "ray" and find_spec("prefect_ray") is None:
            raise ValueError("runner=ray needs the extra: pip install -e '.[ray]'")
        return self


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


def is_a(env: Section | None, kind: type) -> bool:
    return env is not None and issubclass(resolve(env)[0], kind)


class PlayConfig(CommandConfig):
    """All that it takes for a model to play an env and be scored."""

    env: EnvSection | None = None  # None only for logs, where there is nothing to execute.
    model: ModelSettings
    sampler: SamplerSettings = SamplerSettings()
    agent: GameAgent = GameAgent()
    evaluation: EvaluationSettings = EvaluationSettings()
    runner: RunnerSettings = RunnerSettings()

    @model_validator(mode="before")
    @classmethod
    def _place_sandbox(cls, data: Any) -> Any:
        """`sandbox=` is short for `env.sandbox=`."""
        if isinstance(data, dict) and "sandbox" in data and data.get("env"):
            rest = {key: value for key, value in data.items() if key != "sandbox"}
            data = merged(rest, {"env": {"sandbox": data["sandbox"]}})
        return data

    @field_validator("env")
    @classmethod
    def _is_for_one_model(cls, env: Section | None) -> Section | None:
        if env and not any(is_a(env, kind) for kind in (Env, ToolEnv, WeaveEnv)):
            raise ValueError(
                f"{env['_target_']} is a team's workflow, and needs a recipe with roles"
            )
        return env

    @field_validator("model")
    @classmethod
    def _shows_tools(cls, model: ModelSettings, info: ValidationInfo) -> ModelSettings:
        env = info.data.get("env")
        needed = env is None or is_a(env, ToolEnv)
        return model.model_copy(update={"tools": True}) if needed else model

    def play_settings(self) -> dict[str, Any]:
        """Those that change what given weights do."""
        keys: Any = {"model": {"chat_template", "tools", "dtype"}, "env": True, "agent": True}
        keys["model"] |= {"reserved_tokens"} if self.model.reserved_tokens else set()
        return self.model_dump(mode="json", include=keys)


class RecipeConfig(PlayConfig):
    """What training online and training on logs have in common."""

    recipe: str
    seed: NonNegativeInt = Field(0, lt=2**63)
    train: TrainSettings = TrainSettings()
    checkpoints: CheckpointSettings = CheckpointSettings()
    guard: GuardSettings = GuardSettings()
    budget_minutes: PositiveFloat | None = None

    @model_validator(mode="after")
    def _check_base(self) -> Self:
        if self.model.four_bit and self.sampler.urls:
            raise ValueError("model.four_bit cannot use sampler.urls: their base is not rounded")
        return self

    def samples(self) -> bool:
        """Whether `sampler` plays any episodes."""
        return True

    def training_settings(self) -> dict[str, Any]:
        """Those that decide the weights at a given step. The rest may change without retraining."""
        free = {"token_budget", "checkpoint_activations", "offload_optimizer"}
        free |= {"steps"} if self.train.schedule == "constant" else set()
        return {
            "seed": self.seed,
            "model": self.model.model_dump(mode="json", include={"lora", "four_bit", "dtype"}),
            "train": self.train.model_dump(mode="json", exclude=free),
        }


class TrainConfig(RecipeConfig):
    env: EnvSection
    rollout: RolloutSettings = RolloutSettings()
    judge: JudgeSection
    advantage: FunctionSection
    filter: FunctionSection
    loss: PolicyGradient = PolicyGradient()
    learner: LearnerSettings = LearnerSettings()
    early_stop: EarlyStopSettings | None = None
    resume_from: str | None = None
    rehearse: bool = False

    @model_validator(mode="before")
    @classmethod
    def _has_a_task(cls, data: Any) -> Any:
        if isinstance(data, dict) and not data.get("env") and cls.model_fields["env"].is_required():
            raise ValueError("this recipe needs an env: add env=prompts, env=gym, or one of yours")
        return data

    @field_validator("filter", mode="before")
    @classmethod
    def _is_for_groups(cls, given: Any) -> Any:
        if isinstance(given, dict) and "_target_" not in given:
            raise ValueError("that filter is for logs; take min_p, top_p, top_k or none")
        return given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if is_a(self.env, WeaveEnv):
            raise ValueError(
                "blocks that a search picked are off-policy, so env=weave takes "
                "+recipe=weave_bootstrap and no online recipe"
            )
        if self.resume_from and self.rehearse:
            raise ValueError("rehearse=true starts from the base; leave out resume_from")
        sampler = self.sampler
        if self.rollout.max_staleness and (sampler.name != "vllm" or sampler.sleep):
            raise ValueError("rollout.max_staleness needs sampler=vllm, without sampler.sleep")
        if self.learner.strategy == "fsdp" and self.train.offload_optimizer:
            raise ValueError("learner.strategy=fsdp needs train.offload_optimizer=false")
        if self.learner.strategy == "fsdp" and self.model.four_bit:
            raise ValueError("learner.strategy=fsdp cannot shard model.four_bit; take ddp")
        learning = self.learner.gpus or range(self.learner.processes)
        if self.learner.processes > 1 and (both := set(sampler.gpus) & set(learning)):
            raise ValueError(
                f"GPU {min(both)} is in both sampler.gpus and learner.gpus, which default to the "
                "first ones; give each its own"
            )
        return self

    def training_settings(self) -> dict[str, Any]:
        own = {"rollout", "judge", "advantage", "filter", "loss", "guard", "early_stop"}
        settings = self.model_dump(mode="json", include=own) | self.play_settings()
        settings["judge"] = verdict_settings(self.judge)
        if self.sampler.name == "vllm":
            settings["sampler"] = self.sampler.model_dump(include={"name", "context_tokens"})
        return merged(settings, super().training_settings())


class EvaluateConfig(PlayConfig):
    env: EnvSection
    source: str
    bank: str | None = Field(None, min_length=1)  # None: the held-out bank.
    read: ReadSettings = ReadSettings()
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


def verdict_settings(judge: Any) -> Any:
    """A judge's, less those that say only how patiently it asks. Changing them reruns nothing."""
    if not isinstance(judge, dict):
        return judge
    patience = ("concurrency", "requests_per_minute", "timeout_seconds", "retries", "key_variable")
    free = patience if "url" in judge else ("max_failure_share",)
    return {key: verdict_settings(value) for key, value in judge.items() if key not in free}
