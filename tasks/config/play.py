"""The settings with which a model plays an env and is scored."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from components.common.settings import Settings, merged
from components.common.targets import Section, build, checked, resolve
from components.common.user_code import PlayLimits
from components.envs.base import BaseEnv
from components.evaluation.banks import EvaluationSettings
from components.io.bad_records import ReadSettings
from components.models.settings import ModelSettings
from components.sampling.settings import SamplerSettings
from components.types import POLICY, Agent
from tasks.config.command import CommandConfig, RunnerSettings

EnvSection = Annotated[Section, AfterValidator(partial(checked, BaseEnv))]


def env_class(env: Section | None) -> type[BaseEnv]:
    return resolve(env)[0] if env else BaseEnv


class EnvConfig(Settings):
    """An env, and the agent that plays it."""

    # Where problems come from. It is None if there is nothing to execute, as with plain logs.
    env: EnvSection | None = None
    # What plays the env. Without a `_target_`, it is the env's default agent.
    agent: Section = Field({})

    @model_validator(mode="before")
    @classmethod
    def _move_sandbox(cls, data: Any) -> Any:
        """`sandbox=` is short for `env.sandbox=`."""
        if isinstance(data, dict) and "sandbox" in data and data.get("env"):
            rest = {key: value for key, value in data.items() if key != "sandbox"}
            data = merged(rest, {"env": {"sandbox": data["sandbox"]}})
        return data

    @field_validator("agent")
    @classmethod
    def _check_agent(cls, given: Section, info: ValidationInfo) -> Section:
        if "env" not in info.data:  # The env's own error is the one to show.
            return given
        env = info.data["env"]
        agent = checked(Agent, {"_target_": env_class(env).default_agent} | given)
        if env:
            build(agent).check(build(env))
        return {key: value for key, value in agent.items() if key != "_target_" or key in given}

    def input_files(self, home: Path) -> list[Path]:
        """The log files that it learns from. Raises if one is missing."""
        return []

    def agent_section(self) -> Section:
        return {"_target_": env_class(self.env).default_agent} | self.agent


class PlayConfig(EnvConfig):
    """All that it takes for a model to play an env and be scored."""

    model: ModelSettings
    sampler: SamplerSettings = SamplerSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    runner: RunnerSettings = RunnerSettings()

    @field_validator("model")
    @classmethod
    def _render_tools(cls, model: ModelSettings, info: ValidationInfo) -> ModelSettings:
        """With no env, the chats come from logs or from clients, and either may hold tools."""
        env = info.data.get("env")
        needed = env is None or build(env).calls_tools()
        return model.model_copy(update={"tools": True}) if needed else model

    @model_validator(mode="after")
    def _check_servers(self) -> "PlayConfig":
        if self.sampler.servers and self.runner.name != "ray":
            raise ValueError("sampler.servers needs runner=ray; without it, name sampler.gpus")
        return self

    def play_limits(self) -> PlayLimits:
        rollout = getattr(self, "rollout", PlayLimits())
        return PlayLimits(**rollout.model_dump(include=set(PlayLimits.model_fields)))

    def require_roles(self, roles: list[str]) -> None:
        if not self.env or set(roles) == set(wanted := build(self.env).roles()):
            return
        if roles == [POLICY]:
            name = self.env["_target_"]
            raise ValueError(f"env: {name} is a team's workflow, and needs a recipe with roles")
        raise ValueError(f"roles must be those of the workflow: {', '.join(wanted)}")

    def card_settings(self) -> dict[str, Any]:
        """The settings that an export remembers, so that it is later played as it was trained."""
        keys: Any = {"model": {"chat_template", "tools", "dtype"}, "env": True, "agent": True}
        keys["model"] |= {"reserved_tokens"} if self.model.reserved_tokens else set()
        return self.model_dump(mode="json", include=keys)


class EvaluateConfig(PlayConfig, CommandConfig):
    env: EnvSection  # The env to score on. By default it is the one that the model was trained on.
    source: str  # The model to score: a run, a model's folder or Hub id, or a LoRA adapter.
    # A file of your own problems to score on. None takes the held-out bank.
    bank: str | None = Field(None, min_length=1)
    rollout: PlayLimits = PlayLimits()
    read: ReadSettings = ReadSettings()
    trust_code: bool = False  # Allows the code, tools and servers that the stored run names.

    @model_validator(mode="after")
    def _check(self) -> "EvaluateConfig":
        self.require_roles([POLICY])
        return self
