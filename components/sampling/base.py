"""What an agent needs of a sampler, and what a player needs of the engine behind it."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol

from components.episode import Completion, Ids


@dataclass(frozen=True, slots=True)
class Request:
    """Every setting of one draw. Nothing is filled in from the model's generation config."""

    prompt: Ids
    seed: int
    temperature: float  # 0 takes the likeliest token.
    max_tokens: int
    stop_ids: frozenset[int]
    choices: tuple[Ids, ...] | None = None  # Whole replies, each ending with a stop id.
    group: int = 0  # Requests of one group share prefixes. It never changes a draw.
    banned: Ids = ()  # Never drawn in a free reply. A learner does not allow for that.
    tabled: bool = False  # With `choices`: give `Completion.table`.


class Sampler(Protocol):
    async def sample(self, request: Request) -> Completion: ...


class Engine(Protocol):
    def serve(self, metrics: dict[str, float]) -> AbstractAsyncContextManager[Sampler]:
        """A sampler of the policy as it is at this call. It leaves its figures in `metrics`."""

    def close(self) -> None: ...
