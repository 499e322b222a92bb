"""The settings of a team's roles, and of the one model that a swarm server serves."""

import logging
from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from components.common.errors import RollforgeError
from components.common.settings import Settings, flattened, merged
from flows.cli.layers import Layers
from flows.cli.overrides import Values, given_keys
from tasks.config.command import parse
from tasks.config.phase import CheckpointSettings

log = logging.getLogger(__name__)

_OF_THE_TEAM = ("roles", "shared_reward", "input", "role", "env", "evaluation")
_NOT_OF_A_ROLE = ("agent", "env", "evaluation", "resume_from", "rounds")


class RoleEntry(Settings):
    """A role as a recipe gives it."""

    model: str | None = None  # The role's model, as an option of `model=`.
    # Where it runs, unless the command line names every role's model or device.
    device: str | None = None
    # The role whose model it uses. That model gets the mean of their rewards.
    shares: str | None = None
    frozen: bool = False  # If true, the role plays and is not trained.
    # Any setting of the model or its update, for this role alone, as in `{train:{lr:1e-4}}`.
    settings: dict[str, Any] = Field({})

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.shares and (self.frozen or self.settings):
            raise ValueError("a role that shares another's model has no settings of its own")
        if not (self.shares or self.model):
            raise ValueError("a role needs a model, or shares another role's")
        return self


class Roles(Settings):
    # The team's roles, by name.
    roles: dict[Annotated[str, Field(pattern=r"^\w+$")], RoleEntry] = Field(min_length=1)


def team_values(values: Values, layers: Layers) -> Values:
    roles = parse(Roles, {"roles": values["roles"]}).roles
    own = {
        name: _role_values(name, role, layers) for name, role in roles.items() if not role.shares
    }
    for name, role in roles.items():
        for key in flattened(role.settings):
            if key.partition(".")[0] in _NOT_OF_A_ROLE and key != "agent.max_new_tokens":
                log.warning(
                    "roles.%s.settings.%s is not used; set it for the whole team", name, key
                )
    if not (learners := [settings for settings in own.values() if not settings["frozen"]]):
        raise RollforgeError("every role is frozen, so there is nothing to train")
    team = {key: value for key, value in learners[0].items() if key != "frozen"}
    team |= {key: values[key] for key in ("env", "evaluation") if key in values}
    # A checkpoint holds every role, so the team saves as often as any role asks.
    wishes = [parse(CheckpointSettings, settings.get("checkpoints", {})) for settings in learners]
    team["checkpoints"] = min(wishes, key=lambda wish: wish.every_steps).model_dump()
    if "input" in values:
        team = merged(team, {"env": {"input": values["input"]}})
    agent = {
        "shares": {name: role.shares for name, role in roles.items() if role.shares},
        "shared_reward": values.get("shared_reward"),
    }
    return merged(team, {"agent": {k: v for k, v in agent.items() if v}}) | {"roles": own}


def server_values(values: Values, layers: Layers) -> Values:
    """A server takes the model and the update of a recipe, or of one of its roles."""
    name = values.get("role")
    if "roles" in values:
        roles = parse(Roles, {"roles": values["roles"]}).roles
        if name not in roles or roles[name].shares:
            known = ", ".join(name for name, role in roles.items() if not role.shares)
            raise RollforgeError(f"name the model to serve with role=: {known}")
        return _role_values(name, roles[name], layers) | {"role": name}
    if name:
        raise RollforgeError(f"role={name}: this recipe has one model; leave out role")
    if "method" in values.get("train", ()):  # A recipe on logs has no online update to take.
        values = replace(layers, recipes=["tool_agent_grpo"]).load() | {"model": values["model"]}
    return _played_by_others(values, layers)


def _role_values(name: str, role: RoleEntry, layers: Layers) -> Values:
    """On the command line, `model=` is for every role that is not given its own there."""
    given, settings = given_keys(layers.arguments), role.settings
    model_for_all = "model" in given and f"roles.{name}.model" not in given
    device_for_all = model_for_all or "model.device" in given
    if role.device and (f"roles.{name}.device" in given or not device_for_all):
        settings = merged({"model": {"device": role.device}}, settings)
    if isinstance(model := settings.get("model"), dict) and "path" in model:
        settings = merged({"model": {"chat_template": "model"}}, settings)
    values = (layers if model_for_all else layers.with_argument(f"model={role.model}")).load()
    values = merged(_played_by_others(values, layers), settings) | {"frozen": role.frozen}
    own = {key: value for key, value in values.items() if key not in _OF_THE_TEAM}
    return {"batches": "team"} | own


def _played_by_others(values: Values, layers: Layers) -> Values:
    """The rewards come from a workflow or from clients, and not from the recipe's judge."""
    if not any(key.partition(".")[0] == "judge" for key in given_keys(layers.arguments)):
        values = values | {"judge": {"_target_": "components.judges.OutcomeJudge"}}
    # The guard knows a collapse by success and by valid replies, which these rewards do not tell.
    return merged({"guard": {"enabled": False}}, values)
