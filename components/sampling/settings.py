"""The settings that choose the sampler of a run, and say how to reach it."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from components.common.settings import Settings


class SamplerSettings(Settings):
    not_in_cache_key: ClassVar[tuple[str, ...]] = (
        *("cache_tokens", "urls", "in_flight", "timeout_seconds", "retries", "sleep"),
        *("probe_tolerance", "python", "gpus", "gpu_memory", "arguments", "start_seconds"),
        *("restarts", "tensor_parallel", "servers"),
    )

    name: Literal["transformers", "vllm"] = "transformers"  # What samples the episodes.
    # The size of the transformers sampler's KV cache. Lower it to save memory.
    cache_tokens: PositiveInt = 32_768

    # Your own vLLM servers. Without any, the run starts its own.
    urls: tuple[Annotated[str, Field(pattern=r"^https?://[^\s/@]+(/\S*)?$")], ...] = ()
    # With vLLM, the longest prompt and reply. An episode that reaches it ends.
    context_tokens: PositiveInt = 4096
    in_flight: PositiveInt = 256  # The most requests at once, for each vLLM server.
    # The time limit of one request to vLLM. A server that answers nothing for twice this long is
    # lost.
    timeout_seconds: PositiveFloat = 300
    retries: NonNegativeInt = 3  # How often a failed request to vLLM is tried again.
    # Whether vLLM frees its GPU while the learner works. With None, only a server that the run
    # starts on the learner's GPU does.
    sleep: bool | None = None
    # How far vLLM's log-probs may be from the learner's. None is 0.0002 in fp32, and measures the
    # policy's own rounding in bf16.
    probe_tolerance: PositiveFloat | None = None

    # The Python of the environment from which the run starts its own vLLM servers.
    python: str = Field(".venv-vllm/bin/python", min_length=1)
    # The GPUs of the run's own vLLM servers. By default, one server shares the learner's device.
    gpus: tuple[NonNegativeInt, ...] = ()
    # With `runner=ray`, Ray places this many vLLM servers, on GPUs of its choice.
    servers: PositiveInt | None = None
    tensor_parallel: PositiveInt = 1  # How many GPUs each of the run's own vLLM servers has.
    # The share of a GPU that vLLM takes. None is 0.9, or 0.5 on a GPU of the learner or of another
    # role. Set it if another program uses that GPU.
    gpu_memory: float | None = Field(None, gt=0, le=1)
    arguments: tuple[str, ...] = ()  # Further flags for the run's own vLLM servers.
    start_seconds: PositiveFloat = 900  # How long a vLLM server may take to start.
    # How often in a row a lost vLLM server is started again. It is at most 2, because Prefect
    # retries a task twice.
    restarts: int = Field(2, ge=0, le=2)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.urls or self.gpus) and self.name != "vllm":
            raise ValueError("sampler.urls and sampler.gpus need sampler=vllm")
        if self.urls and self.gpus:
            raise ValueError("sampler.gpus is for servers that the run starts; leave out one")
        if len(set(self.gpus)) < len(self.gpus):
            raise ValueError("sampler.gpus names a GPU twice")
        if self.servers and (self.name != "vllm" or self.urls or self.gpus):
            raise ValueError("sampler.servers needs sampler=vllm, and no sampler.urls or gpus")
        size = self.tensor_parallel
        if size > 1 and not self.servers and (not self.gpus or len(self.gpus) % size):
            raise ValueError(
                f"sampler.tensor_parallel={size} needs sampler.gpus, with {size} for each server, "
                "or sampler.servers"
            )
        return self

    def gpu_share(self, is_shared: bool) -> float:
        """The part of a GPU's memory that one of the run's servers takes."""
        return self.gpu_memory or (0.5 if is_shared else 0.9)
