import pytest

from components.evaluation.statistics import score
from components.learning.guard import (
    EarlyStopSettings,
    GuardSettings,
    Vitals,
    collapse,
    early_stop,
    examine,
    healthy_until,
    proxy_collapse,
)

GUARD = GuardSettings()
LEARNING = {"reward_std": 3.0, "valid_share": 0.9, "entropy": 1.0, "solve_rate": 0.3}


def history(*phases, settings=GUARD):
    steps = []
    for count, changes in phases:
        for _ in range(count):
            steps.append(examine(steps, Vitals(**LEARNING | changes), settings))
    return steps


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"valid_share": 0.1}, "valid replies fell from 90% to 10%"),
        ({"reward_std": 0, "entropy": 0.01, "solve_rate": 0.1}, "vanished with only 10% solved"),
    ],
)
def test_a_lasting_symptom_is_a_collapse_and_the_healthy_step_is_before_it(changes, reason):
    assert collapse(history((10, {}), (4, changes)), GUARD) is None
    steps = history((10, {}), (5, changes))
    assert reason in collapse(steps, GUARD)
    assert healthy_until(steps) == 9


@pytest.mark.parametrize(
    "changes",
    [
        {"reward_std": 0},
        {"reward_std": 0, "solve_rate": 0},
        {"entropy": 0},
        {"reward_std": 0, "entropy": 0, "solve_rate": 0.95},
    ],
    ids=["low variance", "all failing but exploring", "low entropy", "mastery"],
)
def test_these_are_no_collapse(changes):
    assert collapse(history((10, {}), (30, changes)), GUARD) is None


def test_one_hard_batch_during_mastery_is_no_symptom():
    mastery = {"reward_std": 0, "entropy": 0, "solve_rate": 0.9}
    assert not history((5, {}), (9, mastery), (1, mastery | {"solve_rate": 0.2}))[-1].symptom


def test_a_policy_that_never_had_the_format_has_not_lost_it():
    assert collapse(history((3, {"valid_share": 0.05}), (20, {"valid_share": 0})), GUARD) is None


def test_a_recovery_starts_the_count_again():
    broken = {"valid_share": 0}
    assert collapse(history((5, {}), (4, broken), (1, {}), (4, broken)), GUARD) is None


@pytest.mark.parametrize(
    ("best", "now", "n", "fell"),
    [(0.8, 0.3, 250, True), (0.8, 0.7, 5000, False), (0.8, 0.3, 10, False)],
)
def test_the_proxy_must_fall_far_and_beyond_its_noise(best, now, n, fell):
    scores = [score("m", [float(i < rate * n) for i in range(n)]) for rate in (best, now)]
    assert bool(proxy_collapse(*scores, GUARD)) == fell


@pytest.mark.parametrize(
    ("phases", "stops"),
    [
        ([(10, {}), (10, {"reward_std": 0.29})], True),
        ([(10, {}), (9, {"reward_std": 0.29})], False),
        ([(10, {}), (10, {"reward_std": 0.31})], False),
        ([(5, {"empty": True})], True),
        ([(4, {"empty": True}), (1, {}), (4, {"empty": True})], False),
    ],
)
def test_ragens_early_stop(phases, stops):
    assert bool(early_stop(history(*phases), EarlyStopSettings())) == stops
    assert early_stop(history(*phases), None) is None


def test_a_fall_in_a_large_reward_is_measured_against_its_size():
    def score(mean):
        return {"metric": "reward", "mean": mean, "ci95": [mean - 0.1, mean + 0.1]}

    assert proxy_collapse(score(100), score(99), GuardSettings()) is None
    assert proxy_collapse(score(100), score(70), GuardSettings()).endswith("from 100 to 70")
