"""The engine behind a sampler: transformers in this process, or vLLM servers."""

from contextlib import AbstractAsyncContextManager
from typing import Protocol

from components.types import Sampler


class Engine(Protocol):
    def serve(self, metrics: dict[str, float]) -> AbstractAsyncContextManager[Sampler]:
        """A sampler of the policy as it is at this call. It leaves its figures in `metrics`."""

    def close(self) -> None: ...
