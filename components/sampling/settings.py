"""Which sampler plays the training episodes, and how it is reached."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from components.common.settings import Settings


class SamplerSettings(Settings):
    name: Literal["transformers", "vllm"] = "transformers"
    cache_tokens: PositiveInt = 32_768  # Of the transformers sampler, which also scores exports.

    # The rest are vLLM's.
    urls: tuple[Annotated[str, Field(pattern=r"^https?://[^\s/@]+(/\S*)?$")], ...] = ()
    context_tokens: PositiveInt = 4096
    in_flight: PositiveInt = 256
    timeout_seconds: PositiveFloat = 300  # Of one request.
    retries: NonNegativeInt = 3
    sleep: bool | None = None  # None: only a server of ours, on the learner's GPU.
    probe_tolerance: PositiveFloat | None = None  # None: by the policy's dtype.

    # Without `urls`, the run starts its own servers.
    python: str = Field(".venv-vllm/bin/python", min_length=1)
    gpus: tuple[NonNegativeInt, ...] = ()  # A server on each. With none, on the learner's device.
    gpu_memory: float = Field(0.5, gt=0, le=1)
    arguments: tuple[str, ...] = ()
    start_seconds: PositiveFloat = 900
    restarts: int = Field(2, ge=0, le=2)  # A task is retried twice.

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.urls or self.gpus) and self.name != "vllm":
            raise ValueError("sampler.urls and sampler.gpus need sampler=vllm")
        if self.urls and self.gpus:
            raise ValueError("sampler.gpus is for servers that the run starts; leave out one")
        if len(set(self.gpus)) < len(self.gpus):
            raise ValueError("sampler.gpus names a GPU twice")
        return self
