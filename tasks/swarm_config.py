"""The typed config of one swarm server, and of a team of them."""

from functools import partial
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, NonNegativeInt, model_validator

from components.agents.team import Workflow
from components.common.settings import Settings
from components.common.targets import Section, build, checked
from components.evaluation.banks import EvaluationSettings
from components.io.files import json_digest
from components.swarm.pool import SwarmSettings
from tasks.config import CommandConfig, TrainConfig

# For a team's servers. They have one client, which may wait long for a judge, and die with it.
PATIENT = SwarmSettings(idle_seconds=1e9, episode_seconds=1e9, max_open=10**6)


class SwarmConfig(TrainConfig):
    env: None = None  # type: ignore[assignment]  # The clients have it.
    role: str | None = None
    frozen: bool = False
    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8642, ge=0, le=65535)  # 0: any that is free.
    swarm: SwarmSettings = SwarmSettings()
    # Set by a team's run: all that decides what its workflow does, and its id in MLflow.
    team: str | None = None
    parent_run_id: str | None = None

    @model_validator(mode="after")
    def _check_server(self) -> Self:
        if self.rehearse or self.rollout.max_staleness or self.budget_minutes:
            raise ValueError("a swarm takes no rehearse, budget_minutes or rollout.max_staleness")
        if self.runner.name == "ray":
            raise ValueError("a swarm's clients play its episodes, so it takes no runner=ray")
        return self

    def full_batch(self, step: int) -> tuple[int, int]:
        """Groups, and their size. A team begins a whole batch at once, so any part will do."""
        return (1, 1) if self.team else (self.rollout.groups_at(step), self.rollout.group_size)

    def digest(self) -> str:
        """A server that comes back on another port is the same run."""
        placed = {"home", "run", "host", "port", "swarm", "parent_run_id"}
        return json_digest(self.model_dump(mode="json", exclude=placed))


class Role(Settings):
    """As a recipe gives it. `settings` are merged over the recipe's and its model's."""

    model: str | None = None  # A file of conf/model.
    device: str | None = None  # Unless the command line names every role's model or device.
    shares: str | None = None  # The role whose model it uses, in the same episode.
    frozen: bool = False
    settings: dict[str, Any] = Field({})

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.shares and (self.frozen or self.settings):
            raise ValueError("a role that shares another's model has no settings of its own")
        if not (self.shares or self.model):
            raise ValueError("a role needs a model, or shares another role's")
        return self


class Roles(CommandConfig):
    roles: dict[Annotated[str, Field(pattern=r"^\w+$")], Role] = Field(min_length=1)


class TeamConfig(CommandConfig):
    recipe: str
    seed: NonNegativeInt = Field(0, lt=2**63)
    env: Annotated[Section, AfterValidator(partial(checked, Workflow))]
    evaluation: EvaluationSettings = EvaluationSettings()
    servers: dict[str, SwarmConfig]  # By the role that owns each.
    shares: dict[str, str] = Field({})
    shared_reward: bool = False  # Every model trains on the reward of the workflow's first role.

    @model_validator(mode="after")
    def _check(self) -> Self:
        roles = build(self.env).roles()
        if {*self.servers, *self.shares} != set(roles):
            raise ValueError(f"roles must be those of the workflow: {', '.join(roles)}")
        if unknown := set(self.shares.values()) - set(self.servers):
            raise ValueError(f"{unknown.pop()} is not a role with a model, so none can share it")
        if not self.learners():
            raise ValueError("every role is frozen, so there is nothing to train")
        if (
            len(
                {
                    server.rollout.model_dump_json(exclude={"temperature"})
                    for server in self.learners().values()
                }
            )
            > 1
        ):
            raise ValueError("the roles play the same episodes, so their rollout sizes must agree")
        return self

    def learners(self) -> dict[str, SwarmConfig]:
        return {role: server for role, server in self.servers.items() if not server.frozen}

    def digest(self) -> str:
        own = self.model_dump(mode="json", exclude={"home", "run", "servers"})
        return json_digest([own, {role: server.digest() for role, server in self.servers.items()}])
