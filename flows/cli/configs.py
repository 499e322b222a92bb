"""Turns each command's arguments into its typed config. Prefect and torch are not imported."""

from collections.abc import Callable

from components.common.errors import RollforgeError
from components.common.settings import merged
from components.models.card import read_card
from components.models.source import find_source
from components.types import Agent
from flows.cli import recipes
from flows.cli.layers import Layers
from flows.cli.overrides import given_keys, load
from tasks.config.chat import ChatConfig
from tasks.config.command import (
    CommandConfig,
    CompareConfig,
    ExportConfig,
    ReplayConfig,
    RunsConfig,
    ServeConfig,
    parse,
)
from tasks.config.logs import CurateConfig
from tasks.config.play import EvaluateConfig
from tasks.config.recipe import Recipe
from tasks.config.trust import check_stored_targets
from tasks.runtime.earlier_runs import model_path_of

FROM_CLIENTS = "batches=clients"  # A swarm is the training flow, with batches that clients play.


def configure_swarm(arguments: list[str]) -> Recipe:
    return recipes.configure([*arguments, FROM_CLIENTS])


def configure_evaluate(arguments: list[str]) -> EvaluateConfig:
    """An export of ours plays as it was trained to. Any other model plays `sokoban_grpo`."""
    given = load("command", arguments, groups=["env", "agent", "runner"])
    model = given.get("model") or {}
    if not isinstance(model, dict) or given.get("source") is None or "path" in model:
        raise RollforgeError("name a run, a model folder or a Hub model with source=")
    source = given["source"]
    path = model_path_of(given["home"], source, "source")
    chosen = {key for key in ("env", "agent") if "_target_" in (given.get(key) or {})}
    if card := read_card(find_source(path, model.get("revision"), "source", weights=False).folder):
        if isinstance(stored := card.settings.get("env"), dict):
            stored.pop("sandbox", None)  # Only the user may turn the sandbox off.
            stored.pop("tutor", None)  # Scoring has no tutor.
        if given.get("trust_code") is not True:
            check_stored_targets(card.settings | dict.fromkeys(chosen), source)
        settings = card.settings
    else:
        recipe = Layers(["sokoban_grpo"]).load()
        env = given.get("env") or {}
        as_recipe = path == recipe["model"]["path"] and "sokoban" in env.get("_target_", "sokoban")
        template = recipe["model"]["chat_template"] if as_recipe else "model"
        settings = {"env": recipe["env"], "model": {"chat_template": template}}
    if not ("env" in chosen or settings.get("env")):
        raise RollforgeError(
            f"source={source}: it was trained on logs alone, so name the tasks to execute with "
            "env=tools env.tasks=FILE env.tools=[...], or env=shop"
        )
    trained = {key: settings[key] for key in {"env", "agent", "model"} - chosen if key in settings}
    if "agent" in chosen:  # The settings that every agent has stay as they were trained.
        stored = settings.get("agent", {})
        trained["agent"] = {key: stored[key] for key in Agent.model_fields if key in stored}
    return parse(EvaluateConfig, merged(merged(trained, given), {"model": {"path": path}}))


def configure_chat(arguments: list[str]) -> ChatConfig:
    """An export of ours is shown chats as it was in training."""
    given = load("command", arguments, groups=[])
    model = given.get("model") or {}
    if not isinstance(model, dict) or given.get("source") is None or "path" in model:
        raise RollforgeError("name a run, a model folder or a Hub model with source=")
    if given.get("port") is not None and "system" in given:
        raise RollforgeError("system= is for the terminal; with port=, each call sends its own")
    path = model_path_of(given["home"], given["source"], "source")
    source = find_source(path, model.get("revision"), "source", weights=False)
    card = read_card(source.folder)
    trained = card.settings.get("model", {}) if card else {}
    # Merged weights need fp32, because bf16 would round a part of their training away.
    dtype = "float32" if card or source.base else "auto"
    defaults = trained | {"path": path, "tools": True, "dtype": dtype}
    return parse(ChatConfig, merged({"model": defaults}, given))


def configure_curate(arguments: list[str]) -> CurateConfig:
    values = load("curate", arguments, ["env", "agent", "judge", "filter"])
    if values.get("input") and values.get("filter") and _keeps_unscored_logs(arguments):
        values["filter"] = {"require_score": False} | values["filter"]
    return parse(CurateConfig, values)


def _keeps_unscored_logs(arguments: list[str]) -> bool:
    """The default judge only copies rewards, so under the lenient filters it requires none."""
    given = given_keys(arguments)
    chosen = given.get("filter", "filter=lenient").partition("=")[2]
    sets_judge = any(key.partition(".")[0] == "judge" for key in given)
    return chosen in ("lenient", "pairs") and not sets_judge


def configure_export(arguments: list[str]) -> ExportConfig:
    return parse(ExportConfig, load("command", arguments, groups=[]))


def configure_compare(arguments: list[str]) -> CompareConfig:
    return parse(CompareConfig, load("command", arguments, groups=[]))


def configure_replay(arguments: list[str]) -> ReplayConfig:
    return parse(ReplayConfig, load("command", arguments, groups=[]))


def configure_serve(arguments: list[str]) -> ServeConfig:
    return parse(ServeConfig, load("command", arguments, groups=[]))


def configure_runs(arguments: list[str]) -> RunsConfig:
    return parse(RunsConfig, load("command", arguments, groups=[]))


CONFIGURE: dict[str, Callable[[list[str]], CommandConfig]] = {
    "train_recipe": recipes.configure,
    "swarm": configure_swarm,
    "evaluate": configure_evaluate,
    "chat": configure_chat,
    "curate": configure_curate,
    "export": configure_export,
    "compare": configure_compare,
    "replay": configure_replay,
    "serve": configure_serve,
    "runs": configure_runs,
}
