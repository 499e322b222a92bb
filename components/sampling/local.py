"""The sampler that runs a transformers model in this process."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager

import torch

from components.common.errors import NonFiniteError
from components.common.interrupt import Interrupt
from components.models.policy import Policy
from components.models.prefix_tree import shared_length
from components.sampling.contexts import Contexts, SeparateContexts, SharedContexts
from components.sampling.decoding import PartialCompletion, choose
from components.types import Completion, Ids, Request


class TransformersSampler:
    """Decodes the requests of one turn of the event loop as a batch, in sorted order.

    The barrier in `lockstep.py` makes all episodes send their requests in the same turn.
    """

    def __init__(
        self, policy: Policy, packed: bool, cache_tokens: int, interrupt: Interrupt | None = None
    ) -> None:
        interrupt = interrupt or Interrupt()
        self._policy = policy
        self._cache_tokens = cache_tokens
        self._contexts: Contexts = (
            SharedContexts(policy, cache_tokens, interrupt)
            if packed
            else SeparateContexts(policy, interrupt)
        )
        self._waiting: list[tuple[Request, asyncio.Future[Completion]]] = []
        self._seconds = 0.0

    @asynccontextmanager
    async def serve(self, metrics: dict[str, float]) -> AsyncIterator["TransformersSampler"]:
        """The sampler reads the live weights, so they must not change until this context exits."""
        before, self._seconds = self.tokens_computed, 0.0
        try:
            yield self
        finally:
            self.close()  # A rollout's rounding must not depend on what was cached before it.
        metrics["tokens/rollout_distinct"] = self.tokens_computed - before
        metrics["seconds/sampler"] = self._seconds

    @property
    def tokens_computed(self) -> int:
        return self._contexts.computed

    def close(self) -> None:
        """Drops the KV cache and any waiting requests."""
        self._contexts.clear()
        self._waiting = []

    async def sample(self, request: Request) -> Completion:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._serve_waiting)
        future: asyncio.Future[Completion] = loop.create_future()
        self._waiting.append((request, future))
        return await future

    def _serve_waiting(self) -> None:
        batch = [(request, future) for request, future in self._waiting if not future.done()]
        self._waiting = []
        try:
            completions = self.generate([request for request, _ in batch])
        except Exception as error:
            for _, future in batch:
                future.set_exception(error)
        else:
            for (_, future), completion in zip(batch, completions, strict=True):
                future.set_result(completion)

    @torch.no_grad()
    def generate(self, requests: Sequence[Request]) -> list[Completion]:
        began = time.monotonic()
        replies = [PartialCompletion(request) for request in requests]
        for batch in self._batches(replies):
            prompts = list(dict.fromkeys(reply.request.prompt for reply in batch))
            self._contexts.reserve(prompts, sum(reply.longest for reply in batch))
            while batch := [reply for reply in batch if reply.advance_to_next_draw()]:
                self._draw(batch)
        completions = [reply.completion() for reply in replies]
        self._seconds += time.monotonic() - began
        return completions

    def _batches(self, replies: list[PartialCompletion]) -> Iterator[list[PartialCompletion]]:
        """Splits the sorted replies into batches that each fit in the cache."""
        batch: list[PartialCompletion] = []
        tokens = 0
        for reply in sorted(replies, key=lambda r: (r.request.prompt, r.request.seed)):
            prompt, last = reply.request.prompt, batch[-1].request.prompt if batch else ()
            shared = len(prompt) if prompt == last else shared_length(prompt, last)
            if batch and tokens + len(prompt) - shared + reply.longest > self._cache_tokens:
                yield batch
                batch, tokens, shared = [], 0, 0
            batch.append(reply)
            tokens += len(prompt) - shared + reply.longest
        if batch:
            yield batch

    def _draw(self, replies: list[PartialCompletion]) -> None:
        """Samples one more token for each reply. Equal contexts share a row of logits."""
        rows: dict[Ids, int] = {}
        kinds: dict[tuple[float, Ids | None, Ids], dict[int, list[PartialCompletion]]] = (
            defaultdict(dict)
        )
        for reply in replies:
            row = rows.setdefault(reply.request.prompt + reply.ids, len(rows))
            kind = reply.request.temperature, reply.allowed(), reply.request.banned
            kinds[kind].setdefault(row, []).append(reply)
        hidden = self._contexts.hidden(list(rows))
        for (temperature, allowed, _), by_row in kinds.items():
            wanted, size = list(by_row), self._policy.rows_per_chunk(allowed)
            for start in range(0, len(wanted), size):
                chunk = wanted[start : start + size]
                table = self._policy.logprobs(hidden[chunk], temperature or 1.0, allowed)
                if table.isnan().any():
                    raise NonFiniteError("the policy's logits are not finite")
                for row, logprobs in zip(chunk, table.cpu().numpy(), strict=True):
                    choose(by_row[row], logprobs, allowed)
