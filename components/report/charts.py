"""Computes the coordinates of the report's charts. The template draws them and escapes all text."""

import math
from collections.abc import Sequence
from typing import Any

WIDTH, HEIGHT = 300, 110

_MOST_POINTS = 300


def curve(name: str, points: Sequence[tuple[int, float]]) -> dict[str, Any] | None:
    """Lays out a line chart. A long curve is downsampled by averaging consecutive points."""
    if not (finite := sorted(point for point in points if math.isfinite(point[1]))):
        return None
    size = math.ceil(len(finite) / _MOST_POINTS)
    stretches = [finite[at : at + size] for at in range(0, len(finite), size)]
    means = [(part[-1][0], sum(value for _, value in part) / len(part)) for part in stretches]
    first, last = finite[0][0], finite[-1][0]
    low, high = min(value for _, value in means), max(value for _, value in means)
    places = [
        (WIDTH * _share(step, first, last), HEIGHT * (1 - _share(value, low, high)))
        for step, value in means
    ]
    return {
        "name": name,
        "places": [(round(x, 1), round(y, 1)) for x, y in places],
        "steps": (first, last),
        "range": (f"{low:.3g}", f"{high:.3g}"),
    }


def intervals(scores: dict[str, Any]) -> list[dict[str, Any]]:
    """Places each score's interval and mean, in percent, on one axis that includes 0 and 1."""
    ends = [end for score in scores.values() for end in score["ci95"]]
    low, high = min([0, *ends]), max([1, *ends])

    def places(score: dict[str, Any]) -> list[float]:
        return [round(100 * _share(x, low, high), 1) for x in (*score["ci95"], score["mean"])]

    return [{"name": name, "score": s, "places": places(s)} for name, s in scores.items()]


def bars(amounts: dict[str, float]) -> list[tuple[str, float, float]]:
    """Returns each bar's name, amount and length in percent of the longest bar."""
    longest = max(amounts.values(), default=0) or 1
    return [(name, amount, round(100 * amount / longest, 1)) for name, amount in amounts.items()]


def _share(value: float, low: float, high: float) -> float:
    return 0.5 if low == high else (value - low) / (high - low)
