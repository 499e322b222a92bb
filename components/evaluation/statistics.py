"""Summarises scores as a mean with a 95% confidence interval."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np
from scipy import stats


class Score(TypedDict):
    metric: str
    mean: float
    n: int
    stderr: float
    ci95: list[float]


def score(metric: str, values: Sequence[float]) -> Score | None:
    """Uses Wilson's interval if all values are 0 or 1, else a bootstrap. Returns None if empty."""
    if not values:
        return None
    data = np.asarray(values, dtype=np.float64)
    n, mean = len(data), float(data.mean())
    if set(values) <= {0, 1}:
        interval = stats.binomtest(int(data.sum()), n).proportion_ci(method="wilson")
    else:
        interval = bootstrap_interval(data)
    ci95 = [float(end) for end in interval]
    return Score(metric=metric, mean=mean, n=n, stderr=float(data.std()) / n**0.5, ci95=ci95)


def bootstrap_interval(data: np.ndarray) -> list[float]:
    if len(data) == 1:  # scipy refuses a single value.
        return [float(data[0])] * 2
    result = stats.bootstrap(
        (data,), np.mean, n_resamples=4_000, batch=100, method="percentile", rng=0
    )
    return [float(end) for end in result.confidence_interval]
