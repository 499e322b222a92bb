"""The settings of curating logs, and the phases that learn from logs."""

from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeInt, field_validator, model_validator

from components.agents.collector import CollectSettings
from components.agents.weave.demonstrations import DemonstrationSettings
from components.agents.weave.sleep import SleepSettings
from components.common.targets import resolve
from components.envs.base import Env, GoldPathEnv
from components.envs.tools import ShopEnv, ToolEnv
from components.envs.weave import WeaveEnv
from components.filters.logs import LogFilters
from components.io.bad_records import ReadSettings
from components.judges.weighted import JudgeSection
from components.learning.settings import ExampleSettings, LogTrainSettings
from components.logs.inputs import find_logs
from components.types import POLICY
from tasks.config.command import CommandConfig
from tasks.config.phase import Phase
from tasks.config.play import EnvConfig, env_class


class LogsConfig(EnvConfig):
    """Where logs come from, and which of them are kept."""

    seed: NonNegativeInt = Field(0, lt=2**63)  # Seeds every random draw, and any new weights.
    # The logs: a file, a folder, a glob, a dataset's folder or Hub id, or a list of them. With
    # None, logs are collected by playing the env.
    input: str | tuple[str, ...] | None = Field(None, min_length=1)
    read: ReadSettings = ReadSettings()
    collect: CollectSettings = CollectSettings()
    # Scores each log. With None, a log keeps the score that it holds.
    judge: JudgeSection | None = None
    filter: LogFilters | None = None  # The rules that drop logs. `filter=none` keeps every log.
    # Replaces keys, tokens and passwords before logs are exported or trained on.
    mask_secrets: bool = True

    @field_validator("filter", mode="before")
    @classmethod
    def _check_filter(cls, given: Any) -> Any:
        if not isinstance(given, dict) or "_target_" not in given:
            return given
        if given == {"_target_": "components.filters.keep_all"}:
            return None
        raise ValueError("logs take filter=logs, filter=lenient, or filter=none with no settings")

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        env = env_class(self.env)
        if self.input is not None:
            return self
        if issubclass(env, WeaveEnv):
            raise ValueError("env=weave: only +recipe=weave_bootstrap makes traces")
        if issubclass(env, GoldPathEnv):
            if issubclass(env, Env) and self.agent.get("context") != "history":
                raise ValueError("a game's log is one chat, so it needs agent.context=history")
            return self
        if not issubclass(env, ToolEnv):
            raise ValueError("name your logs with input=FILE, a folder or a glob")
        if self.collect.source == "scripted" and not issubclass(env, ShopEnv):
            raise ValueError(
                "the scripted agent knows only env=shop; set input=, or collect.source to model "
                "or endpoint"
            )
        return self

    def input_files(self, home: Path) -> list[Path]:
        return find_logs(self.input, home, self.read.split, self.read.subset) if self.input else []

    def filter_rules(self) -> LogFilters | None:
        return self.filter


class CurateConfig(LogsConfig, CommandConfig):
    # A file of evaluation tasks. Logs of those tasks are dropped.
    bank: str | None = Field(None, min_length=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.input is None and self.collect.source == "model":
            raise ValueError("collect.source=model needs a recipe, which loads the model")
        return self


class LogPhase(Phase, LogsConfig):
    """Learns from logs: the user's own, or ones that are collected first."""

    gives: ClassVar[tuple[str, ...]] = ("logs", "pairs")
    why_unused: ClassVar[str] = "that is for online recipes, and this one trains on logs"

    batches: Literal["logs"]
    train: LogTrainSettings = LogTrainSettings()

    @model_validator(mode="after")
    def _check_examples(self) -> Self:
        self.require_roles([POLICY])
        if self.train.weight_by_reward and self.learns_from_pairs():
            raise ValueError("train.weight_by_reward needs method=sft")
        return self

    def samples(self, rounds: int) -> bool:
        collects = self.input is None and self.collect.source == "model"
        return collects or (rounds > 1 and not self.must_match_proxy)

    def idle_settings(self, rounds: Any) -> list[str]:
        collects = self.input is None or rounds != 1
        used = {
            "collect": collects,
            "collect.mistake_share": not issubclass(env_class(self.env), GoldPathEnv),
            "sampler": self.sampler.name != "vllm" or rounds != 1 or self.samples(1),
            "evaluation.temperature": self.env is not None,
        }
        return [key for key, is_used in used.items() if not is_used]

    def learns_from_pairs(self) -> bool:
        return bool(resolve(self.loss)[0].learns_from == "pairs")

    def filter_rules(self) -> LogFilters | None:
        return self.filter and self.filter.for_training(self.learns_from_pairs())

    def example_settings(self) -> ExampleSettings:
        return self.train.example_settings(self.learns_from_pairs())

    def check_recipe(self, rounds: int, rehearse: bool) -> None:
        if rounds > 1 and not issubclass(env_class(self.env), ToolEnv):
            raise ValueError("rounds above 1 collect new logs, and so need an env with tools")


class TracePhase(LogPhase):
    """Learns from weave traces, which the model writes at the start of each round."""

    must_match_proxy: ClassVar[bool] = True

    batches: Literal["traces"]  # type: ignore[assignment]
    sleep: SleepSettings = SleepSettings()
    demonstrations: DemonstrationSettings = DemonstrationSettings()

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if not issubclass(env_class(self.env), WeaveEnv) or self.collect.source == "scripted":
            raise ValueError("this recipe needs env=weave, and collect.source=model or endpoint")
        if self.input is not None:
            raise ValueError("this recipe makes its own traces; train on yours with from_logs")
        if self.budget_minutes:
            raise ValueError("budget_minutes is not for weave; lower rounds or collect.tasks")
        if self.collect.endpoint and (self.env or {})["search"]["method"] == "tree":
            raise ValueError("a chat endpoint cannot extend a part of a block; set search.method")
        return self

    def check_recipe(self, rounds: int, rehearse: bool) -> None:
        """Any number of rounds will do."""
