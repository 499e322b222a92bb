"""Charts of the scores that were taken as training went on, with their intervals, from step 0."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from components.evaluation import statistics
from components.evaluation.banks import METRIC
from components.report.charts import Chart, Curve, Series, rounded
from components.report.scores import figure, is_share
from components.types import Artifact

Summary = Mapping[str, Any]

_EXPORTED = "the exported checkpoint"


class Point(NamedTuple):
    x: int
    score: Mapping[str, Any]  # It has no interval if its artifact is gone.
    note: str = ""


def score_charts(
    run: str, summary: Summary, curves: Mapping[str, Curve], lineage: Sequence[Artifact]
) -> list[Chart]:
    found = (
        _of_checkpoints(run, summary, curves, lineage),
        _of_phases(summary),
        _of_team(summary),
        _of_versions(summary),
    )
    return [chart for chart in found if chart]


def phase_name(phase: Mapping[str, Any], summary: Summary) -> str:
    has_rounds = summary["phases"][-1]["round"] > 1
    return f"{phase['name']} {phase['round']}".strip() if has_rounds else str(phase["name"])


def _of_checkpoints(
    run: str, summary: Summary, curves: Mapping[str, Curve], lineage: Sequence[Artifact]
) -> Chart | None:
    if not (name := next((name for name in curves if name.startswith("proxy/")), None)):
        return None
    metric = name.removeprefix("proxy/")
    step_of = {a.digest: a.info.get("step") for a in lineage if a.kind == "checkpoint"}
    stored = {
        (step_of[a.parents[0]], a.info["score"]["mean"]): a.info["score"]
        for a in lineage
        if a.kind == "scores" and a.parents and a.parents[0] in step_of and a.info.get("score")
    }
    # The x axis counts every step taken, so after a rollback it is ahead of a checkpoint's step.
    steps = dict(curves.get("train/step", ()))
    selected = summary.get("selected_step"), (summary["evaluation"].get("proxy") or {}).get("mean")
    points = []
    for x, mean in sorted(curves[name]):
        score = stored.get((step := steps.get(x, x), mean), {"metric": metric, "mean": mean})
        is_selected = step == selected[0] and selected[1] in (mean, _reward(score))
        points.append(Point(x, score, _EXPORTED * is_selected))
    start = _start(run, summary, metric)
    points = [*filter(None, [start]), *points]
    reported = statistics.as_reported({str(p.x): p.score for p in points})
    chart = _chart(name, "Proxy", {"": [p._replace(score=reported[str(p.x)]) for p in points]})
    if chart and (chosen := next((p for p in points if p.note == _EXPORTED), None)):
        chart.caption += f". The checkpoint at step {chosen.x} was exported"
    if chart and not start:
        chart.caption += ". This run has no proxy score for step 0"
    return chart


def _reward(score: Mapping[str, Any]) -> float | None:
    return score["reward"]["mean"] if "reward" in score else None


def _start(run: str, summary: Summary, metric: str) -> Point | None:
    """The proxy score of the model that this run's own steps began from."""
    phases = summary.get("phases", [])
    own = next((at for at, phase in enumerate(phases) if phase["run"] == run), 0)
    for phase in reversed(phases[:own]):
        if phase["proxy"] and (phase["adopted"] or phase["round"] == phases[own]["round"]):
            is_alike = phase["proxy"]["metric"] == metric
            after = f"after {phase_name(phase, summary)}"
            return Point(0, phase["proxy"], after) if is_alike else None
    base = _untrained(summary, metric)
    return Point(0, base, "untrained") if base else None


def _untrained(summary: Summary, metric: str) -> Mapping[str, Any] | None:
    base = summary["evaluation"].get("proxy_base")
    if base and (base["metric"], metric) == ("reward", METRIC):
        # It solved nothing, and so was reported by its partial credit.
        return {**(statistics.score(METRIC, [0.0] * base["n"]) or {}), "reward": base}
    return base if base and base["metric"] == metric else None


def _of_phases(summary: Summary) -> Chart | None:
    if not (phases := [phase for phase in summary.get("phases", ()) if phase["proxy"]]):
        return None
    metric = phases[-1]["proxy"]["metric"]
    named = [("untrained", base, "")] if (base := _untrained(summary, metric)) else []
    named += [
        (phase_name(phase, summary), phase["proxy"], "" if phase["adopted"] else "not adopted")
        for phase in phases
        if phase["proxy"]["metric"] == metric
    ]
    points = [Point(x, score, note) for x, (_, score, note) in enumerate(named)]
    if not (points[1:] and (chart := _chart("phases", "Proxy", {"": points}))):
        return None
    chart.title += " after each phase"
    chart.x_label, chart.x_names = "phase", [name for name, _, _ in named]
    chart.caption = "; ".join(
        f"{name}: {figure(metric, score['mean'])}{note and ', '}{note}"
        for name, score, note in named
    )
    return chart


def _of_team(summary: Summary) -> Chart | None:
    """A team is scored only before and after training."""
    by_role = {
        role: [Point(0, scores["base"], "untrained"), Point(summary["steps"], scores["team"])]
        for role, own in summary.get("roles", {}).items()
        if (scores := own["evaluation"].get("proxy_lineups", {})).get("team")
    }
    return _chart("team", "Proxy", by_role)


def _of_versions(summary: Summary) -> Chart | None:
    versions = summary["evaluation"].get("by_version", ())
    points = [Point(score["policy_version"], score) for score in versions]
    return _chart("evaluation/mean", "Evaluation", {"": points})


def _chart(name: str, split: str, by_role: Mapping[str, Sequence[Point]]) -> Chart | None:
    series, spans, metric = [], [], ""
    for role, given in by_role.items():
        if not (points := [point for point in given if math.isfinite(point.score["mean"])]):
            continue
        metric = points[0].score["metric"]
        series.append(_series(role, points))
        ends = (f"{figure(metric, p.score['mean'])} at step {p.x}" for p in (points[0], points[-1]))
        spans.append((f"{role}: " if role else "") + ", then ".join(dict.fromkeys(ends)))
    if not series:
        return None
    title = f"{split} {metric.replace('_', ' ')}"
    return Chart(name, title, is_share(metric), series, "; ".join(spans), has_error_bars=True)


def _series(label: str, points: Sequence[Point]) -> Series:
    series = Series(label, [p.x for p in points], [rounded(p.score["mean"]) for p in points])
    for _, score, note in points:
        low, high = score.get("ci95", (math.nan, math.nan))
        series.low.append(rounded(low) if math.isfinite(low) else None)
        series.high.append(rounded(high) if math.isfinite(high) else None)
        size = f"n = {score['n']:,}" if "n" in score else ""
        series.notes.append(", ".join(filter(None, [note, size])))
    return series
