"""Turns a run's metrics into the data of its charts, and chooses those to show first."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import correlation, fmean
from typing import Any

Curve = Sequence[tuple[int, float]]  # Each point is a step and a value.

_MOST_POINTS = 300
_MOST_FIRST = 4
_FEWEST_TO_SMOOTH = 20
_SAME_SHAPE = 0.98  # A curve that correlates this well with one already shown adds nothing.
_TITLES = {
    "rollout/solve_rate": "Solve rate in training",
    "rollout/return": "Mean reward in training",
    "teacher/reverse_kl": "KL divergence from the teacher",
    "train/preference_accuracy": "Preference accuracy in training",
    "train/loss": "Training loss",
    "rollout/entropy": "Entropy of the replies",
}
_SHARES = ("_share", "solve_rate", "accuracy", "judge/success")
# Student's t at 97.5%, by the number of points in a window. A larger window takes the last.
_T = {2: 12.71, 3: 4.3, 4: 3.18, 5: 2.78, 6: 2.57, 7: 2.45, 8: 2.36, 9: 2.31, 10: 2.26, 11: 2.23}


@dataclass
class Series:
    """One line. `low` and `high` are its 95% interval, and `raw` is what `y` smooths."""

    label: str
    x: list[int]
    y: list[float]
    low: list[float | None] = field(default_factory=list)
    high: list[float | None] = field(default_factory=list)
    raw: list[float] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # For each point, what its tooltip adds.


@dataclass
class Chart:
    name: str  # The metric's name in MLflow, if it has one.
    title: str
    is_share: bool
    series: list[Series]
    caption: str
    x_label: str = "step"
    x_names: list[str] = field(default_factory=list)  # For an axis of names, not of steps.
    has_error_bars: bool = False  # Scores are few and far apart, so each has a bar of its own.


@dataclass
class Charts:
    first: list[Chart]
    more: list[Chart]
    omitted: dict[str, str]  # By metric: why a chart of it would say nothing new.


def shown(value: float, is_share: bool) -> str:
    if is_share:
        return f"{value:.1%}"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def rounded(value: float) -> float:
    return float(f"{value:.6g}")


def arrange(curves: Mapping[str, Curve], scored: Sequence[Chart], metric: str | None) -> Charts:
    """Puts the charts of scores first, and then the few curves that say most about learning."""
    by_name = _by_name_and_role(curves)
    charts = Charts(list(scored), [], {})
    leading = _leading(by_name, metric)
    drawn: list[str] = []
    chosen: list[str] = []
    for name in [*leading, *sorted(by_name.keys() - leading)]:
        by_role = by_name[name]
        values = {value for curve in by_role.values() for _, value in curve}
        is_headline = name in leading[:1]  # If this one is flat, that is the news.
        if len(values) == 1 and not is_headline:
            charts.omitted[name] = f"always {shown(values.pop(), name.endswith(_SHARES))}"
        elif twin := next((other for other in drawn if by_name[other] == by_role), None):
            charts.omitted[name] = f"the same as {twin}"
        else:
            has_room = name in leading and len(charts.first) < _MOST_FIRST
            is_first = has_room and not any(_alike(by_role, by_name[other]) for other in chosen)
            (charts.first if is_first else charts.more).append(_chart(name, by_role, is_first))
            drawn.append(name)
            chosen += [name] * is_first
    return charts


def _by_name_and_role(curves: Mapping[str, Curve]) -> dict[str, dict[str, Curve]]:
    """A team logs `writer/train/loss` and `checker/train/loss`, which share one chart."""
    roles = [name.removesuffix("/train/step") for name in curves if name.endswith("/train/step")]
    found: dict[str, dict[str, Curve]] = {}
    for full_name, curve in curves.items():
        role = next((role for role in roles if full_name.startswith(f"{role}/")), "")
        name = full_name.removeprefix(f"{role}/")
        if name == "train/step" or name.startswith(("proxy/", "evaluation/")):
            continue  # The first is the x axis, and the others are drawn with their intervals.
        is_shared = role and name in curves
        # Rounded, two means of the same numbers are equal, whichever order they were added in.
        finite = sorted((step, rounded(value)) for step, value in curve if math.isfinite(value))
        if finite and not is_shared:
            found.setdefault(name, {})[role] = finite
    return found


def _leading(names: Mapping[str, Any], metric: str | None) -> list[str]:
    """The metrics that may be shown first, the most telling first."""
    if "rollout/return" not in names:
        return [name for name in ("train/loss", "train/preference_accuracy") if name in names]
    outcomes = ["rollout/solve_rate", "rollout/return"][:: 1 if metric == "solve_rate" else -1]
    rewards = sorted(
        name
        for name in names
        if name.startswith(("rewards/", "judge/")) and name != "judge/failed_share"
    )
    # A policy gradient's loss is left out, because it does not fall as the model learns.
    wanted = [*outcomes, "teacher/reverse_kl", *rewards, "rollout/entropy"]
    return [name for name in wanted if name in names]


def _alike(one: Mapping[str, Curve], other: Mapping[str, Curve]) -> bool:
    ours, theirs = (
        {(role, step): value for role, curve in by_role.items() for step, value in curve}
        for by_role in (one, other)
    )
    a, b = ([values[key] for key in ours if key in theirs] for values in (ours, theirs))
    return min(len(set(a)), len(set(b))) > 2 and correlation(a, b) > _SAME_SHAPE


def _chart(name: str, by_role: Mapping[str, Curve], has_interval: bool) -> Chart:
    is_share = name.endswith(_SHARES)
    series, spans = [], []
    for role, curve in by_role.items():
        is_noisy = len(curve) >= _FEWEST_TO_SMOOTH and name != "train/lr"
        window = len(curve) // 20 * 2 + 3 if is_noisy else 1
        series.append(_series(role, curve, window, has_interval, is_share))
        spans.append((f"{role}: " if role else "") + _span(curve, window, is_share))
    return Chart(name, _TITLES.get(name, name), is_share, series, "; ".join(spans))


def _span(curve: Curve, window: int, is_share: bool) -> str:
    """Says where a curve began and where it ended. Its lowest and highest points are noise."""

    def end(points: Curve) -> str:
        first, last = points[0][0], points[-1][0]
        when = f"at step {first}" if first == last else f"over steps {first} to {last}"
        return f"{shown(fmean(value for _, value in points), is_share)} {when}"

    size = window // 2 + 1  # As many as the ends of the smoothed line average.
    return f"{end(curve[:size])}, then {end(curve[-size:])}" if curve[1:] else end(curve)


def _series(label: str, curve: Curve, window: int, has_interval: bool, is_share: bool) -> Series:
    """Averages the `window` steps around each point. A long curve keeps evenly spaced points."""
    values, last = [value for _, value in curve], len(curve) - 1
    kept = [*range(0, last, math.ceil(len(curve) / _MOST_POINTS)), last]
    series = Series(label, [curve[at][0] for at in kept], [])
    least, most = (0, 1) if is_share else (0 if min(values) >= 0 else -math.inf, math.inf)
    for at in kept:
        near = values[max(0, at - window // 2) : at + window // 2 + 1]
        series.y.append(rounded(mean := fmean(near)))
        if window == 1:
            continue
        series.raw.append(values[at])
        if has_interval:
            error = math.hypot(*(v - mean for v in near)) / math.sqrt(len(near) * (len(near) - 1))
            margin = _T[min(len(near), max(_T))] * error
            series.low.append(rounded(max(least, mean - margin)))
            series.high.append(rounded(min(most, mean + margin)))
    return series
