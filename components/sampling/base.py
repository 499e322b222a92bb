"""What an agent needs of a sampler."""

from dataclasses import dataclass
from typing import Literal, Protocol

from pydantic import PositiveInt

from components.episode import Completion, Ids
from components.settings import Settings


class SamplerSettings(Settings):
    name: Literal["transformers"] = "transformers"
    cache_tokens: PositiveInt = 32_768


@dataclass(frozen=True, slots=True)
class Request:
    """Every setting of one draw. Nothing is filled in from the model's generation config."""

    prompt: Ids
    seed: int
    temperature: float  # 0 takes the likeliest token.
    max_tokens: int
    stop_ids: frozenset[int]
    choices: tuple[Ids, ...] | None = None  # Whole replies, each ending with a stop id.


class Sampler(Protocol):
    async def sample(self, request: Request) -> Completion: ...
