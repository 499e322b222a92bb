"""Summarises scores as a mean with a 95% confidence interval."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any, TypedDict

import numpy as np
from scipy import stats

from components.evaluation.banks import METRIC
from components.types import Episode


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


def benchmark(episodes: Sequence[Episode]) -> dict[str, Any]:
    """Summarises the success, steps and duration of episodes, in all and by type of task."""
    kinds = sorted({episode.task_type for episode in episodes if episode.task_type})
    by_type = {kind: _figures([e for e in episodes if e.task_type == kind]) for kind in kinds}
    return _figures(episodes) | {"by_type": by_type}


def _figures(episodes: Sequence[Episode]) -> dict[str, Any]:
    timed = [episode.seconds for episode in episodes if episode.seconds is not None]
    scores = {name: fmean(e.scores[name] or 0 for e in episodes) for name in episodes[0].scores}
    return ({"scores": scores} if scores else {}) | {
        "success": score(METRIC, [float(episode.success) for episode in episodes]),
        "steps": fmean(len(episode.turns) for episode in episodes),
        "seconds": fmean(timed) if timed else None,
        "end_reasons": dict(Counter(episode.end_reason for episode in episodes)),
    }
