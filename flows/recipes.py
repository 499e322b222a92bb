"""A recipe and a command line, into the config of online training or of training on logs."""

from pathlib import Path
from typing import Any

from components.errors import RollforgeError
from components.text_files import user_path
from flows import overrides
from tasks.config import TrainConfig, TuneConfig, parse
from tasks.folders import RunFolder
from tasks.services import look_at

_ONLINE = ("rollout", "advantage", "loss", "early_stop", "resume_from", "rehearse")


def configure(arguments: list[str]) -> TrainConfig | TuneConfig:
    given = {argument.lstrip("+").partition("=")[0]: argument for argument in arguments}
    if "model.path" in given or "start_from" in given:
        # The template in the model's file was chosen for that model, not for this one.
        arguments = ["model.chat_template=model", *arguments]
    values = overrides.load("config", arguments)
    if (source := values.pop("start_from", None)) and isinstance(values.get("model"), dict):
        if "model.path" in given:
            raise RollforgeError("start_from and model.path both name the model; leave out one")
        values["model"] |= {
            "path": model_of_run(values["home"], source, "start_from"),
            "revision": None,
        }
    values.pop("rates", None)  # A model's file offers these to the recipes.
    if not trains_on_logs(values):
        return parse(TrainConfig, values)
    for key, argument in given.items():
        if key.partition(".")[0] in _ONLINE:
            raise RollforgeError(
                f"{argument}: that is for online recipes, and this one trains on logs"
            )
    if "train.epochs" in given:
        if values["train"].get("steps") and "train.steps" in given:
            raise RollforgeError("train.steps and train.epochs both set the length; leave out one")
        values["train"]["steps"] = None
    # A model's file also holds its settings for online training.
    return parse(TuneConfig, {key: value for key, value in values.items() if key not in _ONLINE})


def trains_on_logs(values: dict[str, Any]) -> bool:
    return isinstance(values.get("train"), dict) and "method" in values["train"]


def model_of_run(home: str | Path, source: str, key: str) -> str:
    folder = look_at(RunFolder.require(user_path(str(home)), source, key))
    if not (folder.path / "model").exists():
        raise RollforgeError(f"{key}={source}: that run has no model; finish it first")
    return str((folder.path / "model").resolve())
