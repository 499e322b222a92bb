"""The typed config of weave's rounds."""

from typing import Any, Self

from pydantic import model_validator

from components.agents.weave.sleep import SleepSettings
from components.common.settings import merged
from components.envs.weave import WeaveEnv
from tasks.config import is_a, parse
from tasks.logs_config import TuneConfig, TuneSettings

_OF_MEMORY = ("checkpoint_activations", "offload_optimizer", "token_budget", "max_tokens")


class WeaveConfig(TuneConfig):
    """`train` is each round's SFT, and `dpo` what follows it."""

    sleep: SleepSettings = SleepSettings()
    dpo: TuneSettings | None = None

    @model_validator(mode="before")
    @classmethod
    def _share_memory_settings(cls, given: Any) -> Any:
        sections = [given.get(key) for key in ("train", "dpo")] if isinstance(given, dict) else []
        if not (sections and all(isinstance(section, dict) for section in sections)):
            return given
        shared = {key: value for key, value in given["train"].items() if key in _OF_MEMORY}
        return given | {"dpo": shared | given["dpo"]}

    @model_validator(mode="after")
    def _check_weave(self) -> Self:
        if not is_a(self.env, WeaveEnv) or self.collect.source == "scripted":
            raise ValueError("this recipe needs env=weave, and collect.source=model or endpoint")
        if self.input is not None:
            raise ValueError("this recipe makes its own traces; train on yours with from_logs")
        if self.budget_minutes:
            raise ValueError("budget_minutes is not for weave; lower rounds or collect.tasks")
        if self.train.method != "sft" or (self.dpo and self.dpo.method != "dpo"):
            raise ValueError("train.method is sft and dpo.method dpo; dpo=null leaves DPO out")
        if self.collect.endpoint and (self.env or {})["search"]["method"] == "tree":
            raise ValueError("a chat endpoint cannot extend a part of a block; set search.method")
        return self

    def samples(self) -> bool:
        return self.collect.source == "model"

    def tuning(self, method: str) -> TuneConfig:
        """Of one of a round's two runs. Pairs have their trace's score, and share its context."""
        values = self.model_dump(mode="json", include=set(TuneConfig.model_fields))
        own: dict[str, Any] = {"rounds": 1, "evaluation": {"held_out": False}}
        if self.dpo and method == "dpo":
            own |= {"train": self.dpo.model_dump(mode="json"), "judge": None}
            alike = {"near_duplicates": None, "max_per_task": None, "require_score": False}
            own["filter"] = self.filter and alike
        return parse(TuneConfig, merged(values, own))
