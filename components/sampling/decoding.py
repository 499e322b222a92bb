"""Samples a completion token by token, from tables of log-probs."""

import random
from collections import defaultdict
from functools import lru_cache

import numpy as np

from components.types import Allowed, Completion, Ids, Request


class PartialCompletion:
    """A completion that is still being sampled."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.rng = random.Random(request.seed)
        self.ids: Ids = ()
        self.table: tuple[float, ...] = ()
        self.allowed: Allowed = None  # For the next draw. `advance_to_next_draw` sets it.
        self.longest = max(map(len, request.choices)) if request.choices else request.max_tokens
        self._logprobs: list[float] = []
        self._allowed: list[Allowed] = []
        self._likeliest: list[dict[int, float]] = []
        self._options = _next_tokens(request.choices or request.openings or ())
        self._matcher = request.grammar() if request.grammar else None

    def append(self, token: int, logprob: float, likeliest: dict[int, float] | None = None) -> None:
        self.ids += (token,)
        self._logprobs.append(logprob)
        self._allowed.append(self.allowed)
        if self.request.likeliest:
            self._likeliest.append(likeliest or {token: logprob})
        if self._matcher:
            self._matcher.append(token)

    def advance_to_next_draw(self) -> bool:
        """Appends any tokens that are forced. Returns False once the reply is finished."""
        while True:
            self.allowed = allowed = self._allowed_next()
            if not (isinstance(allowed, tuple) and len(allowed) == 1):
                return allowed != ()
            self.append(allowed[0], 0.0)

    def completion(self) -> Completion:
        return Completion(
            self.ids,
            tuple(self._logprobs),
            "stop" if self._stopped() else "length",
            tuple(self._allowed) if any(self._allowed) else None,
            self.table,
            tuple(self._likeliest),
        )

    def _allowed_next(self) -> Allowed:
        if self.request.choices:
            return self._options.get(self.ids, ())
        if self._stopped() or len(self.ids) >= self.request.max_tokens:
            return ()
        return self._matcher.allowed() if self._matcher else self._options.get(self.ids)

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
        likeliest = _likeliest(logprobs, allowed, reply.request.likeliest)
        reply.append(pick if allowed is None else allowed[pick], float(logprobs[pick]), likeliest)
        if reply.request.tabled:
            reply.table = tuple(logprobs.tolist())


def _likeliest(logprobs: np.ndarray, allowed: Ids | None, count: int) -> dict[int, float]:
    """Leaves out the ids whose probability is 0, as that of a masked one is."""
    if not (count := min(count, len(logprobs))):
        return {}
    columns = np.argpartition(logprobs, -count)[-count:].tolist()
    possible = (at for at in columns if np.exp(logprobs[at], dtype=np.float64))
    return {allowed[at] if allowed else at: float(logprobs[at]) for at in possible}


@lru_cache(maxsize=256)
def _next_tokens(choices: tuple[Ids, ...]) -> dict[Ids, Ids]:
    """Maps each prefix of a choice to the tokens that can follow it."""
    options: dict[Ids, set[int]] = defaultdict(set)
    for choice in choices:
        for at, token in enumerate(choice):
            options[choice[:at]].add(token)
    return {start: tuple(sorted(tokens)) for start, tokens in options.items()}
