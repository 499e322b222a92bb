"""The transformers sampler."""

import asyncio
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import torch

from components.episode import Completion, Ids
from components.errors import NonFiniteError
from components.interrupt import Interrupt
from components.models.policy import Policy
from components.prefix_tree import shared_length
from components.sampling.base import Request
from components.sampling.contexts import Contexts, SeparateContexts, SharedContexts

# Event-loop turns without a new request after which every episode is taken to be waiting.
_QUIET_TURNS = 3


class TransformersSampler:
    """Samples in lockstep: it waits until no more requests come, then decodes them in sorted order.

    So batches, and with them every rounding, do not depend on timing.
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

    @property
    def tokens_computed(self) -> int:
        return self._contexts.computed

    def forget(self) -> None:
        """Drop all that was computed. Call it whenever the weights change."""
        self._contexts.clear()
        self._waiting = []

    async def sample(self, request: Request) -> Completion:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._serve_when_quiet, 0, 0)
        future: asyncio.Future[Completion] = loop.create_future()
        self._waiting.append((request, future))
        return await future

    def _serve_when_quiet(self, seen: int, quiet: int) -> None:
        quiet = quiet + 1 if len(self._waiting) == seen else 0
        if quiet < _QUIET_TURNS:
            asyncio.get_running_loop().call_soon(self._serve_when_quiet, len(self._waiting), quiet)
            return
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
        replies = [_Reply(request) for request in requests]
        for wave in self._waves(replies):
            prompts = list(dict.fromkeys(reply.request.prompt for reply in wave))
            self._contexts.reserve(prompts, sum(reply.longest for reply in wave))
            while wave := [reply for reply in wave if reply.advance_to_next_draw()]:
                self._draw(wave)
        return [reply.completion() for reply in replies]

    def _waves(self, replies: list["_Reply"]) -> Iterator[list["_Reply"]]:
        """Runs of replies that fit in the cache together."""
        wave: list[_Reply] = []
        tokens = 0
        for reply in sorted(replies, key=lambda r: (r.request.prompt, r.request.seed)):
            prompt, last = reply.request.prompt, wave[-1].request.prompt if wave else ()
            shared = len(prompt) if prompt == last else shared_length(prompt, last)
            if wave and tokens + len(prompt) - shared + reply.longest > self._cache_tokens:
                yield wave
                wave, tokens, shared = [], 0, 0
            wave.append(reply)
            tokens += len(prompt) - shared + reply.longest
        if wave:
            yield wave

    def _draw(self, replies: list["_Reply"]) -> None:
        """One more token for each reply. Equal contexts share a row of logits."""
        rows: dict[Ids, int] = {}
        kinds: dict[tuple[float, Ids | None], dict[int, list[_Reply]]] = defaultdict(dict)
        for reply in replies:
            row = rows.setdefault(reply.request.prompt + reply.ids, len(rows))
            kinds[reply.request.temperature, reply.allowed()].setdefault(row, []).append(reply)
        hidden = self._contexts.hidden(list(rows))
        for (temperature, allowed), by_row in kinds.items():
            wanted, size = list(by_row), self._policy.rows_per_chunk(allowed)
            for start in range(0, len(wanted), size):
                chunk = wanted[start : start + size]
                table = self._policy.logprobs(hidden[chunk], temperature or 1.0, allowed)
                if table.isnan().any():
                    raise NonFiniteError("the policy's logits are not finite")
                for row, logprobs in zip(chunk, table.cpu().numpy(), strict=True):
                    _choose(by_row[row], logprobs, allowed)


def _choose(replies: list["_Reply"], logprobs: np.ndarray, allowed: Ids | None) -> None:
    if replies[0].request.temperature == 0:
        picks = [int(logprobs.argmax())] * len(replies)
    else:
        cumulative = np.exp(logprobs, dtype=np.float64).cumsum()
        points = np.array([reply.rng.random() for reply in replies]) * cumulative[-1]
        picks = cumulative.searchsorted(points, side="right").tolist()
    for reply, pick in zip(replies, picks, strict=True):
        reply.append(pick if allowed is None else allowed[pick], float(logprobs[pick]))


class _Reply:
    """A completion in the making."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.rng = random.Random(request.seed)
        self.ids: Ids = ()
        self._logprobs: list[float] = []
        self._options = _next_tokens(request.choices) if request.choices else None
        self.longest = max(map(len, request.choices)) if request.choices else request.max_tokens

    def allowed(self) -> Ids | None:
        return None if self._options is None else self._options[self.ids]

    def append(self, token: int, logprob: float) -> None:
        self.ids += (token,)
        self._logprobs.append(logprob)

    def advance_to_next_draw(self) -> bool:
        """Take any forced tokens, which need no model. False once the reply is finished."""
        if self._options is None:
            return not self._stopped() and len(self.ids) < self.request.max_tokens
        while len(allowed := self._options.get(self.ids, ())) == 1:
            self.append(allowed[0], 0.0)
        return bool(allowed)

    def completion(self) -> Completion:
        allowed = None
        if self._options is not None:
            allowed = tuple(self._options[self.ids[:at]] for at in range(len(self.ids)))
        reason = "stop" if self._stopped() else "length"
        return Completion(self.ids, tuple(self._logprobs), reason, allowed)  # type: ignore[arg-type]

    def _stopped(self) -> bool:
        return bool(self.ids) and self.ids[-1] in self.request.stop_ids


@lru_cache(maxsize=256)
def _next_tokens(choices: tuple[Ids, ...]) -> dict[Ids, Ids]:
    """For each start of a choice, the tokens that can follow it."""
    options: dict[Ids, set[int]] = defaultdict(set)
    for choice in choices:
        for at, token in enumerate(choice):
            options[choice[:at]].add(token)
    return {start: tuple(sorted(tokens)) for start, tokens in options.items()}
