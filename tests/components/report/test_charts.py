"""What the charts draw, and which of them come first."""

import hashlib
import math
import random
from pathlib import Path

import pytest
from scipy import stats

import components.report
from components.report.charts import arrange
from components.report.score_charts import score_charts
from components.types import Artifact
from tests.components.report.summaries import around, solved, summary


def curve(values):
    return list(enumerate(values, start=1))


def noise(seed, count=100):
    rng = random.Random(seed)
    return [rng.random() for _ in range(count)]


def lineage(*scores_by_step):
    artifacts = []
    for at, (step, score) in enumerate(scores_by_step):
        artifacts += [
            Artifact(digest=f"c{at}", kind="checkpoint", parents=(), info={"step": step}),
            Artifact(digest=f"s{at}", kind="scores", parents=(f"c{at}",), info={"score": score}),
        ]
    return artifacts


def test_a_caption_gives_where_a_curve_began_and_ended_and_not_its_extremes():
    curves = {"train/loss": curve([0.175, 0.05, 0.256, 0.169])}
    (chart,) = arrange(curves, [], "loss").first
    assert chart.caption == "0.175 at step 1, then 0.169 at step 4"


def test_the_band_is_students_interval_of_the_steps_that_are_averaged():
    values = noise(0, 60)
    (series,) = arrange({"train/loss": curve(values)}, [], "loss").first[0].series
    expected = stats.ttest_1samp(values[26:35], 0).confidence_interval()
    assert (series.low[30], series.high[30]) == pytest.approx(expected, abs=1e-3)
    assert series.raw[30] == pytest.approx(values[30], abs=1e-4)


def test_only_distinct_curves_come_first_and_copies_and_constants_are_not_drawn():
    rate = noise(0)
    curves = {
        "rollout/solve_rate": curve(rate),
        "rollout/return": curve([11 * value - 1 for value in rate]),
        "judge/success": curve([value + 1e-15 for value in rate]),
        "rollout/entropy": curve(noise(1)),
        "train/loss": curve(noise(2)),
        "rollout/groups": curve([8] * 100),
    }
    charts = arrange(curves, [], "solve_rate")
    assert [chart.name for chart in charts.first] == ["rollout/solve_rate", "rollout/entropy"]
    assert [chart.name for chart in charts.more] == ["rollout/return", "train/loss"]
    assert charts.omitted == {
        "judge/success": "the same as rollout/solve_rate",
        "rollout/groups": "always 8",
    }


def test_a_reward_that_never_moved_is_still_shown():
    charts = arrange({"rollout/return": curve([0.0] * 5)}, [], "reward")
    assert [chart.name for chart in charts.first] == ["rollout/return"]


def test_a_teams_roles_share_a_chart():
    curves = {
        f"{role}/{name}": curve(noise(seed))
        for seed, role in enumerate(["writer", "checker"])
        for name in ("train/step", "rollout/return")
    }
    (chart,) = arrange(curves, [], "reward").first
    assert [series.label for series in chart.series] == ["writer", "checker"]


def test_a_long_curve_is_thinned_to_its_last_step_and_leaves_out_what_is_not_finite():
    values = [math.nan, math.inf, *noise(0, 3000)]
    (series,) = arrange({"train/loss": curve(values)}, [], "loss").first[0].series
    assert (series.x[0], series.x[-1]) == (3, 3002)
    assert len(series.x) <= 301 and all(map(math.isfinite, series.y))


def test_each_proxy_point_has_its_own_checkpoints_interval_after_a_rollback():
    scores = [(2, solved(100)), (4, solved(10)), (4, solved(150))]
    curves = {
        "train/step": curve([1, 2, 3, 4, 3, 4]),
        "proxy/solve_rate": [(2, 0.5), (4, 0.05), (6, 0.75)],
    }
    own = summary(evaluation={"proxy": solved(150), "proxy_base": solved(20)}, selected_step=4)
    (series,) = score_charts("a", own, curves, lineage(*scores))[0].series
    assert series.x == [0, 2, 4, 6]
    lows = [solved(count)["ci95"][0] for count in (20, 100, 10, 150)]
    assert series.low == pytest.approx(lows, abs=1e-4)
    assert ["exported" in note for note in series.notes] == [False, False, False, True]


def test_step_0_of_a_later_phase_is_the_model_that_the_phase_began_from():
    phases = [
        {"name": "sft", "round": 1, "run": "a-sft", "proxy": solved(80), "adopted": True},
        {"name": "grpo", "round": 1, "run": "a", "proxy": solved(160), "adopted": True},
    ]
    own = summary(evaluation={"proxy_base": solved(20)}, phases=phases)
    steps, by_phase = score_charts("a", own, {"proxy/solve_rate": [(5, 0.8)]}, [])
    assert steps.series[0].y == [0.4, 0.8]
    assert (by_phase.x_names, by_phase.series[0].y) == (
        ["untrained", "sft", "grpo"],
        [0.1, 0.4, 0.8],
    )


@pytest.mark.parametrize(
    ("later", "expected"),
    [(solved(0) | {"reward": around(0.6)}, [0.2, 0.6]), (solved(50), [0, 0.25])],
)
def test_a_base_that_was_reported_by_partial_credit_shares_one_metric_with_the_curve(
    later, expected
):
    own = summary(evaluation={"proxy_base": around(0.2)})
    curves = {"proxy/solve_rate": [(5, later["mean"])]}
    assert score_charts("a", own, curves, lineage((5, later)))[0].series[0].y == expected


def test_the_charting_library_is_the_copy_whose_origin_is_stated():
    vendor = Path(components.report.__file__).parent / "vendor"
    for name in ("uPlot.iife.min.js", "uPlot.min.css"):
        digest = hashlib.sha256((vendor / name).read_bytes()).hexdigest()
        assert f"{digest}  {name}" in (vendor / "ORIGIN.txt").read_text()
