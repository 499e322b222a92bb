"""Samples a completion token by token, from tables of log-probs."""

import random
from collections import defaultdict
from functools import lru_cache

import numpy as np

from components.types import Completion, Ids, Request


class PartialCompletion:
    """A completion that is still being sampled."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.rng = random.Random(request.seed)
        self.ids: Ids = ()
        self.table: tuple[float, ...] = ()
        self._logprobs: list[float] = []
        self._options = _next_tokens(request.choices) if request.choices else None
        self.longest = max(map(len, request.choices)) if request.choices else request.max_tokens

    def allowed(self) -> Ids | None:
        return None if self._options is None else self._options[self.ids]

    def append(self, token: int, logprob: float) -> None:
        self.ids += (token,)
        self._logprobs.append(logprob)

    def advance_to_next_draw(self) -> bool:
        """Appends any tokens that the choices force. Returns False once the reply is finished."""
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
        return Completion(self.ids, tuple(self._logprobs), reason, allowed, self.table)  # type: ignore[arg-type]

    def _stopped(self) -> bool:
        return bool(self.ids) and self.ids[-1] in self.request.stop_ids


def choose(replies: list[PartialCompletion], logprobs: np.ndarray, allowed: Ids | None) -> None:
    """Samples a token for each reply. All have the same temperature, and allowed and banned ids."""
    if allowed is None and (banned := replies[0].request.banned):
        logprobs = logprobs.copy()
        logprobs[list(banned)] = -np.inf
        logprobs -= np.logaddexp.reduce(logprobs)
    if replies[0].request.temperature == 0:
        picks = [int(logprobs.argmax())] * len(replies)
    else:
        cumulative = np.exp(logprobs, dtype=np.float64).cumsum()
        points = np.array([reply.rng.random() for reply in replies]) * cumulative[-1]
        picks = cumulative.searchsorted(points, side="right").tolist()
    for reply, pick in zip(replies, picks, strict=True):
        reply.append(pick if allowed is None else allowed[pick], float(logprobs[pick]))
        if reply.request.tabled:
            reply.table = tuple(logprobs.tolist())


@lru_cache(maxsize=256)
def _next_tokens(choices: tuple[Ids, ...]) -> dict[Ids, Ids]:
    """Maps each prefix of a choice to the tokens that can follow it."""
    options: dict[Ids, set[int]] = defaultdict(set)
    for choice in choices:
        for at, token in enumerate(choice):
            options[choice[:at]].add(token)
    return {start: tuple(sorted(tokens)) for start, tokens in options.items()}
