"""What the config of every command has, and the configs of the commands that load no model."""

import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import (
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from components.common.errors import RollforgeError
from components.common.settings import Settings, mistakes
from components.io.files import json_digest
from components.io.store import rebased
from components.io.text_files import user_path

Config = TypeVar("Config", bound=Settings)

# The first of each is the default.
_EXPORT_DTYPES = {
    "adapter": ("float32",),
    "merged": ("float32", "bfloat16"),
    "gguf": ("float16", "float32", "bfloat16"),
}


def parse(kind: type[Config], values: dict[str, Any]) -> Config:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise RollforgeError("\n".join(mistakes(error))) from error


class RunSettings(Settings):
    # The run's name. By default it is the recipe and a hash of the settings.
    name: str | None = None

    @field_validator("name")
    @classmethod
    def _is_a_folder_name(cls, name: str | None) -> str | None:
        if name is None or (name[:1].isalnum() and len(name) <= 120 and "/" not in name):
            return name
        raise ValueError("must start with a letter or digit, hold no /, and be at most 120 long")


class RunnerSettings(Settings):
    name: Literal["local", "ray"] = "local"  # Where episodes are played, judged and scored.
    # `HOST:PORT` of your Ray cluster's head, or `auto`. None starts a cluster on this machine.
    address: str | None = None
    workers: PositiveInt = 2  # How many shards each rollout, judging and evaluation is cut into.
    cpus: PositiveInt = 1  # The CPUs that one shard asks of Ray.
    gpus: float = Field(0.0, ge=0, le=1)  # The share of a GPU that one shard asks of Ray.
    # How long the cluster may have no room for a shard, the learner or a server before the run
    # stops. Raise it if an autoscaler takes longer.
    wait_seconds: PositiveFloat = 300

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.name == "local" and self.model_dump() != RunnerSettings.model_construct().__dict__:
            raise ValueError("these settings need runner=ray")
        if self.address is not None and not re.fullmatch(r"auto|[^\s/@]+:\d+", self.address):
            raise ValueError("address is the HOST:PORT of Ray's head, or auto")
        if self.name == "ray" and find_spec("prefect_ray") is None:
            raise ValueError("runner=ray needs the extra: pip install -e '.[ray]'")
        return self


class CommandConfig(Settings):
    home: Path = Path("outputs")  # The folder that holds all runs, models and caches.
    run: RunSettings = RunSettings()

    @field_validator("home")
    @classmethod
    def _make_absolute(cls, home: Path) -> Path:
        return user_path(home).resolve()

    def dump(self) -> dict[str, Any]:
        """Every setting, as `--cfg job` prints them."""
        return self.model_dump(mode="json")

    def stored(self) -> dict[str, Any]:
        """The settings that `run.json` keeps: all but the run's name and where it is."""
        placement = ("home", "run", "host", "port", "swarm")
        return {key: value for key, value in self.dump().items() if key not in placement}

    def run_name(self, stem: str) -> str:
        return self.run.name or f"{stem}-{json_digest(rebased(self.stored(), None))[:8]}"


class ReplayConfig(CommandConfig):
    source: str  # The run to train again from nothing.
    trust_code: bool = False  # Allows the code, tools and servers that the stored run names.


class ExportConfig(CommandConfig):
    source: str  # The run whose model is exported.
    # A PEFT folder, a transformers folder, or one file for llama.cpp.
    format: Literal["adapter", "merged", "gguf"]
    to: str  # Where to write the export: a new path, or an empty folder.
    # An adapter is `float32`. A merged model is `float32` (the default) or `bfloat16`. A GGUF file
    # is `float16` (the default), `float32` or `bfloat16`.
    dtype: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.dtype not in (None, *(dtypes := _EXPORT_DTYPES[self.format])):
            raise ValueError(
                f"dtype={self.dtype}: format={self.format} takes {' or '.join(dtypes)}"
            )
        return self

    @field_validator("dtype")
    @classmethod
    def _spell_out(cls, dtype: str | None) -> str | None:
        return dtype and re.sub(r"^(b?)fp?(16|32)$", r"\1float\2", dtype)  # As in bf16 and fp32.

    @field_validator("to")
    @classmethod
    def _make_to_absolute(cls, to: str) -> str:
        return str(user_path(to).absolute())

    @property
    def chosen_dtype(self) -> str:
        return self.dtype or _EXPORT_DTYPES[self.format][0]


class CompareConfig(CommandConfig):
    # The runs to compare, by name or glob. Each group of seeds is tested against the first.
    runs: tuple[str, ...] = Field(min_length=1)
    # Which scores are compared. `auto` takes the held-out ones if the runs have them.
    split: Literal["auto", "held_out", "proxy"] = "auto"


class ServeConfig(CommandConfig):
    prefect_port: int = Field(4200, ge=1, le=65535)  # The port of Prefect's UI.
    mlflow_port: int = Field(5000, ge=1, le=65535)  # The port of MLflow's UI.
    at_once: PositiveInt = 1  # How many runs from Prefect's form run together. Further ones wait.


class RunsConfig(CommandConfig):
    show: str | None = None  # The run to print, with a few of its episodes.
    delete: tuple[str, ...] = ()  # The name of a run to delete, or a list of names.
    gc: bool = False  # Frees what no run, champion or live command needs.

    @field_validator("delete", mode="before")
    @classmethod
    def _one_or_several(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else names
