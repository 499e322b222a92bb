"""Says when a trained model has not shown that it beats a policy that learns nothing."""

import math
from collections.abc import Mapping
from typing import Any

_MODELS = ("trained", "base", "team")  # Every other entry of a table of scores is a baseline.
_Z = 1.96


def baselines_in(scores: Mapping[str, Any]) -> dict[str, Any]:
    return {name: score for name, score in scores.items() if score and name not in _MODELS}


def is_clearly_above(score: Mapping[str, Any], baseline: Mapping[str, Any]) -> bool:
    lead = score["mean"] - baseline["mean"]
    return bool(lead > 0 and lead >= _Z * math.hypot(score["stderr"], baseline["stderr"]))


def not_beaten(scores: Mapping[str, Any]) -> list[str]:
    """A sentence for each baseline that the trained model is not clearly above."""
    if not (trained := scores.get("trained")):
        return []
    return [
        f"The trained model does not beat the {name} policy, which learns nothing"
        + (", by more than the noise." if trained["mean"] > score["mean"] else ".")
        for name, score in baselines_in(scores).items()
        if not is_clearly_above(trained, score)
    ]
