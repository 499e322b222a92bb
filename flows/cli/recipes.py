"""A recipe and a command line, into a typed config: online, on logs, of a team, or of a server."""

from pathlib import Path
from typing import Any

from components.common.errors import RollforgeError
from components.common.settings import merged
from components.envs.weave import WeaveEnv
from components.io.text_files import user_path
from flows.cli import overrides
from tasks.config import TrainConfig, is_a, parse
from tasks.logs_config import TuneConfig
from tasks.runtime.folders import RunFolder
from tasks.runtime.services import look_at
from tasks.swarm_config import Role, Roles, SwarmConfig, TeamConfig
from tasks.weave_config import WeaveConfig

_ONLINE = ("rollout", "advantage", "loss", "learner", "early_stop", "resume_from", "rehearse")
_TEAM = ("roles", "shared_reward", "input")
_LOGS = ("input", "read", "collect", "rounds")


def configure(arguments: list[str]) -> TrainConfig | TuneConfig | TeamConfig:
    given, values = _given(arguments), _load(arguments)
    if "roles" in values:
        return _team(arguments, values)
    if not trains_on_logs(values):
        return parse(TrainConfig, values)
    for key, argument in given.items():
        if key.partition(".")[0] in _ONLINE:
            raise RollforgeError(
                f"{argument}: that is for online recipes, and this one trains on logs"
            )
    for name in ("train", "dpo"):
        if f"{name}.epochs" in given:
            if values[name].get("steps") and f"{name}.steps" in given:
                raise RollforgeError(
                    f"{name}.steps and {name}.epochs both set the length; leave out one"
                )
            values[name]["steps"] = None
    # A model's file also holds its settings for online training.
    own = {key: value for key, value in values.items() if key not in _ONLINE}
    if "sleep" in own:
        return parse(WeaveConfig, own)
    config = parse(TuneConfig, own)
    if is_a(config.env, WeaveEnv) and (config.input is None or config.rounds > 1):
        raise RollforgeError("env=weave: only +recipe=weave_bootstrap makes traces")
    return config


def configure_server(arguments: list[str]) -> SwarmConfig:
    """A role of a team's recipe, or the model of any other."""
    values = _load(arguments)
    if "roles" not in values:
        if "role" in values:
            raise RollforgeError(
                f"role={values['role']}: this recipe has one model; leave out role"
            )
        return _server(arguments, {})
    roles = _roles(values)
    if (name := values.get("role")) not in roles or roles[name].shares:
        own = [name for name, role in roles.items() if not role.shares]
        raise RollforgeError(f"name the model to serve with role=: {', '.join(own)}")
    return _role(arguments, name, roles[name])


def _given(arguments: list[str]) -> dict[str, str]:
    return {argument.lstrip("+").partition("=")[0]: argument for argument in arguments}


def _load(arguments: list[str]) -> dict[str, Any]:
    given = _given(arguments)
    if "model.path" in given or "start_from" in given:
        # The template in the model's file was chosen for that model, not for this one.
        arguments = ["model.chat_template=model", *arguments]
    values = overrides.load("config", arguments)
    if (source := values.pop("start_from", None)) and isinstance(values.get("model"), dict):
        if "model.path" in given:
            raise RollforgeError("start_from and model.path both name the model; leave out one")
        path = model_of_run(values["home"], source, "start_from")
        values["model"] |= {"path": path, "revision": None}
    values.pop("rates", None)  # A model's file offers these to the recipes.
    return values


def _team(arguments: list[str], values: dict[str, Any]) -> TeamConfig:
    roles = _roles(values)
    team = {key: values[key] for key in TeamConfig.model_fields if key in values}
    if "input" in values:
        team["env"] = team["env"] | {"input": values["input"]}
    team["shares"] = {name: role.shares for name, role in roles.items() if role.shares}
    team["servers"] = {
        name: _role(arguments, name, role) for name, role in roles.items() if not role.shares
    }
    return parse(TeamConfig, team)


def _roles(values: dict[str, Any]) -> dict[str, Role]:
    return parse(Roles, {"roles": values["roles"]}).roles


def _role(arguments: list[str], name: str, role: Role) -> SwarmConfig:
    """On the command line, `model=` is every role's, but for one that is given its own there."""
    given, settings = _given(arguments), role.settings
    for_all = "model" in given and f"roles.{name}.model" not in given
    if not for_all:
        arguments = [
            *(text for text in arguments if text != given.get("model")),
            f"model={role.model}",
        ]
    placed_for_all = (for_all or "model.device" in given) and f"roles.{name}.device" not in given
    if role.device and not placed_for_all:
        settings = merged({"model": {"device": role.device}}, settings)
    if isinstance(model := settings.get("model"), dict) and "path" in model:
        settings = merged({"model": {"chat_template": "model"}}, settings)
    return _server(arguments, settings | {"role": name, "frozen": role.frozen})


def _server(arguments: list[str], settings: dict[str, Any]) -> SwarmConfig:
    """The recipe's model and update. Its env, judge and logs give way to the clients."""
    if trains_on_logs(values := _load(arguments)):
        chosen = [text for text in arguments if not text.lstrip("+").startswith("recipe=")]
        online = _load([*chosen, "+recipe=tool_agent_grpo"])
        values = online | {key: values[key] for key in ("recipe", "model")}
    if not any(key.partition(".")[0] == "judge" for key in _given(arguments)):
        values["judge"] = {"_target_": "components.judges.OutcomeJudge"}
    # The guard knows collapse by success and valid replies, which only a client could tell.
    values = merged({"guard": {"enabled": False}}, merged(values, settings))
    unused = {"env", "evaluation", *_TEAM, *_LOGS}
    return parse(SwarmConfig, {key: value for key, value in values.items() if key not in unused})


def trains_on_logs(values: dict[str, Any]) -> bool:
    return isinstance(values.get("train"), dict) and "method" in values["train"]


def model_of_run(home: str | Path, source: str, key: str) -> str:
    folder = look_at(RunFolder.require(user_path(str(home)), source, key))
    if not (folder.path / "model").exists():
        raise RollforgeError(f"{key}={source}: that run has no model; finish it first")
    return str((folder.path / "model").resolve())
