"""Summarizes the success, steps and duration of played episodes, in all and by type of task."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from components.evaluation.banks import METRIC
from components.evaluation.statistics import score
from components.types import Episode


def benchmark(episodes: Sequence[Episode]) -> dict[str, Any]:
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
