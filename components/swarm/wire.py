"""The messages between the client and the server's control routes, and the server's errors."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

TOKEN_VARIABLE = "ROLLFORGE_SWARM_TOKEN"

# In the state "serving", the model is frozen or has taken its last step, and is not trained.
State = Literal["starting", "collecting", "draining", "updating", "serving", "stopping"]

Name = Annotated[str, Field(min_length=1, max_length=1024)]
Reward = Annotated[float, Field(ge=-1e9, le=1e9, strict=True)]


class Refused(Exception):
    """The server refuses a request, with an HTTP status, an OpenAI error code and the field."""

    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param


def wrong_key() -> Refused:
    return Refused(401, "invalid_api_key", "this key is wrong, or its episode has ended")


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class Begin(Body):
    request_id: Name  # A retry repeats this id, and gets the same episode.
    evaluation: bool = False
    urgent: bool = False  # Another server's batch waits for this client, so it must not wait here.


class Abort(Body):
    episode_id: Name


class End(Body):
    episode_id: Name
    task_id: Name
    reward: Reward | None = None
    # These are lists with an entry for each call, or dictionaries keyed by the responses' ids.
    call_rewards: list[Reward] | dict[str, Reward] | None = None
    states: list[Name | None] | dict[str, Name] | None = None


class Heartbeat(Body):
    episode_ids: list[Name] = Field(max_length=100_000)


class Status(BaseModel):
    state: State
    policy_version: int  # The number of updates so far.
    model: str
    open: int
    accepted: int  # The number of episodes accepted for the next update.
    full_groups: int
    groups: int  # The number of groups of `group_size` episodes that a batch needs.
    group_size: int
    counts: dict[str, int]  # The number of episodes that ended in each way since the start.
    mean_reward: float | None  # The mean return of the last batch.
