"""The typed config of curating logs, and of training on them."""

from typing import Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from components.agents.collector import CollectSettings
from components.agents.game import GameAgent
from components.envs.tools import ShopEnv, ToolEnv
from components.envs.weave import WeaveEnv
from components.filters.logs import LogFilters
from components.io.bad_records import ReadSettings
from components.judges.weighted import JudgeSection
from components.learning.settings import LogTrainSettings
from tasks.config import CommandConfig, EnvSection, RecipeConfig, is_a


class TuneSettings(LogTrainSettings):
    method: Literal["sft", "dpo"]
    beta: PositiveFloat = 0.1
    sft_weight: NonNegativeFloat = 0.0

    @model_validator(mode="after")
    def _check_examples(self) -> Self:
        if self.weight_by_reward and self.method != "sft":
            raise ValueError("weight_by_reward needs method=sft")
        return self


class LogsConfig(CommandConfig):
    """Where logs come from, and which of them are kept."""

    env: EnvSection | None = None
    agent: GameAgent = GameAgent()
    seed: NonNegativeInt = Field(0, lt=2**63)
    input: str | tuple[str, ...] | None = Field(None, min_length=1)  # None: collect some.
    read: ReadSettings = ReadSettings()
    collect: CollectSettings = CollectSettings()
    judge: JudgeSection | None = None
    filter: LogFilters | None = None

    @field_validator("filter", mode="before")
    @classmethod
    def _is_for_logs(cls, given: Any) -> Any:
        if not isinstance(given, dict) or "_target_" not in given:
            return given
        if given == {"_target_": "components.filters.keep_all"}:
            return None
        raise ValueError("logs take filter=logs, filter=lenient, or filter=none with no settings")

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if self.input is not None or (is_a(self.env, WeaveEnv) and "train" in dict(self)):
            return self
        if not is_a(self.env, ToolEnv):
            raise ValueError("name your logs with input=FILE, a folder or a glob")
        if self.collect.source == "scripted" and not is_a(self.env, ShopEnv):
            raise ValueError(
                "the scripted agent knows only env=shop; set input=, or collect.source to model "
                "or endpoint"
            )
        return self


class CurateConfig(LogsConfig):
    bank: str | None = Field(None, min_length=1)  # Logs of these tasks are dropped.

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.input is None and self.collect.source == "model":
            raise ValueError("collect.source=model needs a recipe, which loads the model")
        return self


class TuneConfig(RecipeConfig, LogsConfig):
    """A recipe that trains on logs."""

    train: TuneSettings
    rounds: PositiveInt = 1

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.rounds > 1 and not (is_a(self.env, ToolEnv) or is_a(self.env, WeaveEnv)):
            raise ValueError("rounds above 1 collect new logs, and so need an env with tools")
        return self

    def samples(self) -> bool:
        return self.rounds > 1 or (self.input is None and self.collect.source == "model")

    def training_settings(self) -> dict[str, Any]:
        """The examples decide the rest."""
        settings = super().training_settings()
        if self.train.warmup_share:
            settings["train"]["steps"] = self.train.steps
        return settings
