"""A mean with its interval."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import TypedDict

import numpy as np

_Z = NormalDist().inv_cdf(0.975)
_RESAMPLES = 4_000


class Score(TypedDict):
    metric: str
    mean: float
    n: int
    stderr: float
    ci95: list[float]


def score(metric: str, values: Sequence[float]) -> Score | None:
    """Wilson's interval for pass or fail, a bootstrap otherwise. None if nothing was measured."""
    if not values:
        return None
    data = np.asarray(values, dtype=np.float64)
    n, mean = len(data), float(data.mean())
    interval = _wilson(mean, n) if set(values) <= {0, 1} else bootstrap_interval(data)
    return Score(metric=metric, mean=mean, n=n, stderr=float(data.std()) / n**0.5, ci95=interval)


def bootstrap_interval(data: np.ndarray) -> list[float]:
    rng = np.random.default_rng(0)
    means = [rng.choice(data, len(data)).mean() for _ in range(_RESAMPLES)]
    return np.quantile(means, [0.025, 0.975]).tolist()


def _wilson(rate: float, n: int) -> list[float]:
    centre = (rate + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    half = _Z * math.sqrt(rate * (1 - rate) / n + _Z**2 / (4 * n**2)) / (1 + _Z**2 / n)
    return [centre - half if rate > 0 else 0.0, centre + half if rate < 1 else 1.0]
