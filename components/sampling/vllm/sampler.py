"""The sampler that sends requests to vLLM servers."""

import asyncio
from collections.abc import Sequence

import numpy as np

from components.sampling.decoding import PartialCompletion, choose
from components.sampling.vllm.client import VllmClient
from components.types import Completion, Ids, Request


class VllmSampler:
    def __init__(self, clients: Sequence[VllmClient]) -> None:
        self._clients = clients
        self._tables: dict[tuple[Ids, float, Ids], asyncio.Task[list[float]]] = {}
        self.last: Ids = ()  # The ids of the latest prompt and its reply.

    async def sample(self, request: Request) -> Completion:
        client = self._clients[request.group % len(self._clients)]  # A group shares a prefix cache.
        if request.choices:
            completion = await self._choose(client, request)
        else:
            completion = await client.generate(request)
        self.last = request.prompt + completion.ids
        return completion

    async def _choose(self, client: VllmClient, request: Request) -> Completion:
        """Samples among choices locally, asking the server once for each distinct context."""
        reply = PartialCompletion(request)
        while reply.advance_to_next_draw():
            key = request.prompt + reply.ids, request.temperature or 1.0, reply.allowed() or ()
            if key not in self._tables:
                self._tables[key] = asyncio.create_task(client.next_logprobs(*key))
            choose([reply], np.array(await self._tables[key]), reply.allowed())
        return reply.completion()
