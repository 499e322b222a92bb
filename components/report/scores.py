"""Labels and formats the scores in a run's summary."""

from collections.abc import Mapping
from typing import Any

from components.evaluation.banks import LOSS
from components.report.baselines import baselines_in

MEAN_OF_PARTS = ", unweighted mean"

_LABELS = {
    "trained": "trained",
    "base": "untrained",
    "team": "all roles trained",
    "score": "all problems",
    "unseen": "never seen in training",
    "seen": "seen in training",
}


def figure(metric: str, value: float) -> str:
    return format(value, ".1%" if is_share(metric) else ".3f")


def is_share(metric: str) -> bool:
    return metric not in (LOSS, "reward")


def score_rows(summary: Mapping[str, Any]) -> dict[str, Any]:
    """Returns every score by its label, such as `held-out, trained`. Parts follow their score."""
    rows = {label: summary[key] for key, label in _LABELS.items() if summary.get(key)}
    rows |= {name: summary[name] for name in summary.get("baselines", ())}
    for role, own in ({"": summary} | summary.get("roles", {})).items():
        evaluation, prefix = own.get("evaluation") or {}, f"{role}, " if role else ""
        for split, name in (("held_out", "held-out"), ("proxy_lineups", "proxy")):
            scores = evaluation.get(split) or {}
            for key, label in (_LABELS | {key: key for key in baselines_in(scores)}).items():
                alone = " beside untrained partners" if role and key == "trained" else ""
                rows[f"{prefix}{name}, {label}{alone}"] = scores.get(key)
        if not role:  # A team's last checkpoints are the ones exported.
            rows["proxy, which chose the checkpoint"] = evaluation.get("proxy")
            untrained = rows.pop("proxy, untrained") or evaluation.get("proxy_base")
            rows["proxy, untrained"] = untrained
    shown = {}
    for label, score in ((label, score) for label, score in rows.items() if score):
        shown[label + MEAN_OF_PARTS * bool(score.get("mean_of_parts"))] = score
        parts = {name: part for name, part in score.get("parts", {}).items() if part}
        if len(parts) > 1 and all(part["metric"] == score["metric"] for part in parts.values()):
            shown |= {f"{label}: {name}": part for name, part in parts.items()}
    return shown
