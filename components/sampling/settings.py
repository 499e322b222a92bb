"""The settings that choose the sampler for training episodes, and say how to reach it."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from components.common.settings import Settings


class SamplerSettings(Settings):
    not_in_cache_key: ClassVar[tuple[str, ...]] = (
        *("cache_tokens", "urls", "in_flight", "timeout_seconds", "retries", "sleep"),
        *("probe_tolerance", "python", "gpus", "gpu_memory", "arguments", "start_seconds"),
        "restarts",
    )

    name: Literal["transformers", "vllm"] = "transformers"
    cache_tokens: PositiveInt = 32_768  # The size of the transformers sampler's KV cache.

    # The settings below apply only to vLLM.
    urls: tuple[Annotated[str, Field(pattern=r"^https?://[^\s/@]+(/\S*)?$")], ...] = ()
    context_tokens: PositiveInt = 4096
    in_flight: PositiveInt = 256
    timeout_seconds: PositiveFloat = 300  # The limit for one request.
    retries: NonNegativeInt = 3
    sleep: bool | None = None  # None sleeps only a server that the run starts on the learner's GPU.
    probe_tolerance: PositiveFloat | None = None  # None picks a tolerance for the policy's dtype.

    # Without `urls`, the run starts its own servers.
    python: str = Field(".venv-vllm/bin/python", min_length=1)
    # Each GPU gets a server. By default, the learner's device does.
    gpus: tuple[NonNegativeInt, ...] = ()
    gpu_memory: float = Field(0.5, gt=0, le=1)
    arguments: tuple[str, ...] = ()
    start_seconds: PositiveFloat = 900
    restarts: int = Field(2, ge=0, le=2)  # At most 2, because Prefect retries a task twice.

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.urls or self.gpus) and self.name != "vllm":
            raise ValueError("sampler.urls and sampler.gpus need sampler=vllm")
        if self.urls and self.gpus:
            raise ValueError("sampler.gpus is for servers that the run starts; leave out one")
        if len(set(self.gpus)) < len(self.gpus):
            raise ValueError("sampler.gpus names a GPU twice")
        return self
