"""What the client and the server's control routes say to each other."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

TOKEN_VARIABLE = "ROLLFORGE_SWARM_TOKEN"

# "serving" trains no more: the model is frozen, or has taken its last step.
State = Literal["starting", "collecting", "draining", "updating", "serving", "stopping"]

Name = Annotated[str, Field(min_length=1, max_length=1024)]
Reward = Annotated[float, Field(ge=-1e9, le=1e9, strict=True)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class Begin(Body):
    request_id: Name  # A retry repeats it, and gets the same episode.
    evaluation: bool = False
    # Another server's batch is waiting for this client, so this one's must not make it wait too.
    urgent: bool = False


class Abort(Body):
    episode_id: Name


class End(Body):
    episode_id: Name
    task_id: Name
    reward: Reward | None = None
    # For each call in order, or by the ids of their responses.
    call_rewards: list[Reward] | dict[str, Reward] | None = None
    states: list[Name | None] | dict[str, Name] | None = None


class Heartbeat(Body):
    episode_ids: list[Name] = Field(max_length=100_000)


class Status(BaseModel):
    state: State
    policy_version: int  # The number of updates so far.
    model: str
    open: int
    accepted: int  # For the next update.
    full_groups: int
    groups: int  # That a batch needs, each of `group_size`.
    group_size: int
    counts: dict[str, int]  # Of episodes since the server started, by how they ended.
    mean_reward: float | None  # Of the last batch.
