"""Episodes into the per-token arrays that the learner takes."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from components.learning.settings import Aggregation
from components.types import Episode, Ids


@dataclass(frozen=True, slots=True)
class Example:
    """A sequence as it was sampled. The other fields have an entry for each token with a loss."""

    ids: Ids
    positions: Sequence[int]  # Ascending, and never 0.
    weights: Sequence[float]
    advantages: Sequence[float]
    old_logprobs: Sequence[float]
    allowed: Sequence[Ids | None]


def token_weights(lengths: Sequence[int], aggregation: Aggregation) -> list[float]:
    """The weight of one token of each episode, given how many tokens with a loss each has.

    With the aggregation inside the weights, the loss is a plain sum, and can be split anywhere.
    """
    episodes, tokens = sum(length > 0 for length in lengths), sum(lengths)

    def divisor(length: int) -> int:
        if aggregation == "token-mean":
            return tokens
        return episodes * length if aggregation == "seq-mean-token-mean" else episodes

    return [1 / divisor(length) if length else 0.0 for length in lengths]


def minibatches(
    episodes: Sequence[Episode],
    turns: pl.DataFrame,
    aggregation: Aggregation,
    size: int | None,
    seed: int,
) -> list[list[Example]]:
    """An example for each row of `turns`, in batches of `size` episodes.

    Groups are shuffled but stay together, since their episodes share most of their tokens.
    """
    groups: dict[int, dict[int, list[tuple[int, float]]]] = {}
    for group, episode, turn, advantage in turns["group", "episode", "turn", "advantage"].rows():
        groups.setdefault(group, {}).setdefault(episode, []).append((turn, advantage))
    shuffled = random.Random(seed).sample(list(groups.values()), len(groups))
    kept = [(episodes[number], rows) for group in shuffled for number, rows in group.items()]
    size = size or max(len(kept), 1)
    batches = (_examples(kept[at : at + size], aggregation) for at in range(0, len(kept), size))
    return [batch for batch in batches if batch]


def _examples(
    kept: list[tuple[Episode, list[tuple[int, float]]]], aggregation: Aggregation
) -> list[Example]:
    by_episode = [
        [(e.turns[at], e.turns[at].completion.drawn(), advantage) for at, advantage in rows]
        for e, rows in kept
    ]
    lengths = [sum(len(drawn) for _, drawn, _ in turns) for turns in by_episode]
    return [
        Example(
            ids=turn.prompt_ids + turn.completion.ids,
            positions=[len(turn.prompt_ids) + at for at in drawn],
            weights=[weight] * len(drawn),
            advantages=[advantage] * len(drawn),
            old_logprobs=[turn.completion.logprobs[at] for at in drawn],
            allowed=[
                turn.completion.allowed[at] if turn.completion.allowed else None for at in drawn
            ],
        )
        for turns, weight in zip(by_episode, token_weights(lengths, aggregation), strict=True)
        for turn, drawn, advantage in turns
        if drawn
    ]
