"""Lays out the report's horizontal bars, in percent of their track."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from components.report.scores import is_share


@dataclass(frozen=True)
class Axis:
    """A scale that includes 0 and ends at round numbers."""

    ticks: list[float]
    is_share: bool

    @classmethod
    def covering(cls, values: Sequence[float], is_share: bool) -> "Axis":
        finite = [0.0, *filter(math.isfinite, values)]
        low, high = min(finite), max(finite)
        least = (high - low or 1) / 5
        power = 10 ** math.floor(math.log10(least))
        gap = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
        first, last = math.floor(low / gap + 1e-9), math.ceil(high / gap - 1e-9)
        return cls([gap * at for at in range(first, max(last, first + 1) + 1)], is_share)

    def place(self, value: float) -> float:
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)

    def label(self, tick: float) -> str:
        return f"{100 * tick:.4g}%" if self.is_share else f"{tick:.4g}"


def score_axis(metric: str, scores: Sequence[Mapping[str, Any]]) -> Axis:
    """A share's axis reaches 100%, so that a bar's length can be read without its labels."""
    ends = [end for score in scores for end in (score["mean"], *score["ci95"])]
    return Axis.covering([*ends, 1] if is_share(metric) else ends, is_share(metric))


def amounts(by_name: Mapping[str, float]) -> list[tuple[str, float, float]]:
    """Returns each bar's name, amount and length in percent of the longest bar."""
    longest = max(by_name.values(), default=0) or 1
    return [(name, amount, round(100 * amount / longest, 1)) for name, amount in by_name.items()]
