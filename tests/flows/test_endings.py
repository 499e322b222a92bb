import errno
import math
import shutil
import signal
from pathlib import Path

import pytest

from components.common.errors import RollforgeError
from components.learning import checkpoints
from components.learning.learner import Learner
from tasks import evaluate, rollout
from tasks.runtime import stage
from tasks.runtime.folders import RunFolder
from tasks.runtime.run import Clock
from tasks.train.budget import Budget
from tests.flows.home import Home, worked

# Far too high a rate: within a step or two the policy makes one move, whatever the board.
COLLAPSE = (
    "train={lr:30,steps:40}",
    "checkpoints.every_steps=30",
    "guard.patience=3",
    "loss.entropy=0",
)
COLLAPSE += ("env.max_turns=10", "rollout={groups:4,group_size:8}")


@pytest.fixture
def fault(monkeypatch):
    """Runs `action(arguments)` after the nth call of a function."""

    def inject(owner, name, nth, action):
        real, calls = getattr(owner, name), []

        def wrapper(*arguments, **options):
            result = real(*arguments, **options)
            calls.append(None)
            if len(calls) == nth:
                action(arguments)
            return result

        monkeypatch.setattr(owner, name, wrapper)

    monkeypatch.setitem(stage.RETRIES, "retry_delay_seconds", 0)
    return inject


def raising(error):
    def action(_arguments):
        raise error

    return action


def final_weights(home, name):
    return (max(home.checkpoints(name).items())[1] / "weights.safetensors").read_bytes()


@pytest.fixture
def unbroken(home, capsys, cache={}):  # noqa: B006
    if not cache:
        other = Home(home.path.with_name("unbroken"), capsys)
        other.train("a")
        cache["weights"] = final_weights(other, "a")
    return cache["weights"]


def assert_has_a_validated_scored_model(home, name):
    summary = home.summary(name)
    assert summary["validation"]["passed"]
    assert (Path(summary["model_path"]) / "config.json").exists()
    assert summary["evaluation"]["held_out"]["trained"]["n"] == 24
    assert (home.run(name) / ".complete").exists()


def test_a_real_collapse_before_the_first_save_still_leaves_a_scored_model(home):
    summary = home.train("a", *COLLAPSE, "guard.retries=1", "guard.rate_factor=0.9")
    assert summary["status"] == "stopped_early"
    assert "collapse at step" in summary["stop_reason"]
    assert [rollback["to_step"] for rollback in summary["rollbacks"]] == [0, 0]
    assert summary["steps"] < summary["rollbacks"][-1]["step"] < 30
    assert_has_a_validated_scored_model(home, "a")
    assert worked(home.train("b", *COLLAPSE, "guard.retries=1", "guard.rate_factor=0.9")) == []


def test_a_retry_at_a_lower_rate_can_finish_the_run(home):
    summary = home.train("a", *COLLAPSE, "train.steps=10", "guard.rate_factor=1e-5")
    assert (summary["status"], summary["steps"], len(summary["rollbacks"])) == ("completed", 10, 1)
    rates = [rate for _, rate in home.curve(summary, "train/lr")]
    assert (rates[0], rates[-1], len(rates) > 10) == (30, pytest.approx(3e-4), True)


def test_a_nan_never_reaches_a_checkpoint_and_the_healthy_steps_are_kept(home, fault):
    fault(
        Learner,
        "update",
        5,
        lambda given: [w.data.fill_(math.nan) for w in given[0].weights.values()],
    )
    summary = home.train("a", "train.steps=9", "checkpoints.every_steps=8", "guard.retries=0")
    assert summary["stop_reason"] == "collapse at step 6: the policy's logits are not finite"
    assert (summary["steps"], summary["validation"]["differs_from_base"]) == (4, True)
    assert_has_a_validated_scored_model(home, "a")


def test_a_fall_on_the_proxy_rolls_back_to_the_checkpoint_before(home, monkeypatch):
    real, outcomes = evaluate.score, iter([1.0, 0.0, 1.0, 0.0])  # The last is the base's.
    monkeypatch.setattr(
        evaluate, "score", lambda metric, values: real(metric, [next(outcomes)] * 16)
    )
    summary = home.train("a", "evaluation.held_out=false")
    assert summary["rollbacks"] == [
        {"step": 4, "reason": "the proxy score fell from 100% to 0%", "to_step": 2}
    ]
    assert (summary["status"], summary["selected_step"]) == ("completed", 4)
    assert [step for _, step in home.curve(summary, "train/step")] == [1, 2, 3, 4, 3, 4]


def test_an_early_stop_still_exports_a_model(home):
    empty = "filter=min_p", "env.reply=reasoning", "agent.max_new_tokens=2"
    summary = home.train("a", *empty, "early_stop.empty_batches=3")
    assert (summary["status"], summary["steps"]) == ("stopped_early", 3)
    assert "kept nothing for 3 steps" in summary["stop_reason"]
    assert "the exported model is the untrained one" in home.output
    assert_has_a_validated_scored_model(home, "a")


@pytest.fixture
def minute_steps(monkeypatch):
    """A clock that shows a minute for each step taken so far, and a second for each problem."""
    clock = {"steps": 0}
    real = Budget.is_spent

    def is_spent(budget, metrics, banks, _load_seconds):
        clock["steps"] = metrics["train/step"]
        return real(Budget(budget.minutes, 1), metrics | {"seconds/step": 60}, banks, 0)

    monkeypatch.setattr(Budget, "is_spent", is_spent)
    monkeypatch.setattr(Clock, "seconds", lambda _: 60 * clock["steps"])


def test_the_budget_keeps_time_back_and_a_larger_one_continues(home, unbroken, minute_steps):
    """Five minutes would hold all four steps, but scoring 104 problems and merging take two."""
    summary = home.train("a", "budget_minutes=5")
    assert (summary["status"], summary["steps"]) == ("stopped_early", 3)
    assert "budget of 5 minutes" in summary["stop_reason"]
    assert_has_a_validated_scored_model(home, "a")
    assert home.train("b", "budget_minutes=60")["status"] == "completed"
    assert final_weights(home, "b") == unbroken
    repeat = home.train("c", "budget_minutes=5")
    assert (repeat["steps"], worked(repeat)) == (3, [])


def test_no_clock_and_no_signal_cuts_short_the_retraining_of_lost_weights(
    home, minute_steps, fault
):
    settings = "budget_minutes=5", "checkpoints.every_steps=9"
    first = home.train("a", *settings)
    shutil.rmtree(first["model_path"])
    shutil.rmtree(home.path / "store" / "checkpoint")
    fault(rollout, "play_batch", 2, lambda _: signal.raise_signal(signal.SIGINT))
    home.train("a", *settings, status=130)
    again = home.train("a", *settings)
    assert worked(again) == ["train", "merge"]
    assert [again[key] for key in ("lineage", "stop_reason")] == [
        first["lineage"],
        first["stop_reason"],
    ]


def test_a_lost_record_costs_one_segment_and_no_checkpoint(home):
    settings = "train.steps=5", "checkpoints.every_steps=1"
    first, kept = home.train("a", *settings), home.checkpoints("a")
    min(home.path.glob("cache/train-*"), key=lambda path: path.stat().st_mtime_ns).unlink()
    again = home.train("a", *settings)
    assert (worked(again), again["lineage"]) == (["train"], first["lineage"])
    assert home.checkpoints("a") == kept


def test_saving_by_time_changes_nothing_but_the_number_of_saves(home, unbroken):
    summary = home.train("a", "checkpoints.every_minutes=1e-9")
    assert (worked(summary).count("train"), worked(summary).count("proxy_evaluation")) == (4, 2)
    assert final_weights(home, "a") == unbroken


@pytest.mark.parametrize("received", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_at_once_and_the_rerun_does_the_rest(home, unbroken, fault, received):
    fault(
        rollout, "play_batch", 5, lambda _: signal.raise_signal(received)
    )  # In step 4; the proxy plays too.
    summary = home.train("a", status=128 + received)
    assert (summary["status"], summary["stop_reason"]) == (
        "stopped_early",
        f"interrupted by {received.name}",
    )
    assert (summary["steps"], list(home.checkpoints("a"))) == (3, [2, 3])
    assert (summary["model_path"], summary["evaluation"]["proxy"]) == (None, None)
    assert not (home.run("a") / ".complete").exists()

    summary = home.train("a")
    assert worked(summary).count("train") == 1
    assert final_weights(home, "a") == unbroken
    assert [step for step, _ in home.curve(summary, "rollout/return")] == [1, 2, 3, 4]


@pytest.mark.parametrize(("owner", "name"), [(rollout, "play_batch"), (Learner, "update")])
def test_a_transient_fault_is_retried_and_changes_nothing(home, unbroken, fault, owner, name):
    fault(owner, name, 4, raising(ConnectionError("dropped")))
    home.train("a")
    assert final_weights(home, "a") == unbroken
    assert worked(home.train("b")) == []


def test_a_fault_of_the_config_is_not_retried(home, fault):
    fault(rollout, "play_batch", 4, raising(RollforgeError("no such thing")))
    summary = home.train("a", status=1)
    assert (summary["status"], summary["stop_reason"], summary["steps"]) == (
        "failed",
        "no such thing",
        2,
    )
    assert list(home.checkpoints("a")) == [2]


def test_a_disk_that_fills_during_a_save_keeps_the_only_checkpoint(home, unbroken, fault):
    fault(checkpoints, "save_file", 3, raising(OSError(errno.ENOSPC, "No space left on device")))
    home.train("a", "checkpoints.keep=1", status=1)
    assert "error: the disk is full" in home.output
    assert list(home.checkpoints("a")) == [2]
    assert worked(home.train("a", "checkpoints.keep=1")).count("train") == 1
    assert (list(home.checkpoints("a")), final_weights(home, "a")) == ([4], unbroken)


def truncate(path):
    path.write_bytes(path.read_bytes()[:-9])


@pytest.mark.parametrize(
    ("damage", "segments"),
    [
        (lambda home: truncate(home.checkpoints("a")[3] / "optimizer.safetensors"), 2),
        (lambda home: shutil.rmtree(home.checkpoints("a")[3]), 2),
        (lambda home: shutil.rmtree(home.path / "store"), 3),
        (lambda home: [truncate(path) for path in home.path.glob("cache/*")], 2),
    ],
    ids=["damaged", "deleted", "store deleted", "cache damaged"],
)
def test_lost_weights_are_trained_again_from_the_newest_whole_checkpoint(
    home, unbroken, damage, segments
):
    home.train("a", "train.steps=3")
    damage(home)
    assert worked(home.train("b")).count("train") == segments
    assert final_weights(home, "b") == unbroken


def test_missing_weights_matter_only_to_a_stage_that_needs_them(home):
    first = home.train("a")
    shutil.rmtree(home.path / "store" / "checkpoint")
    assert worked(home.train("a")) == []
    truncate(Path(first["model_path"]) / "model.safetensors")
    again = home.train("a")
    assert set(worked(again)) == {"train", "merge"}
    assert again["lineage"] == first["lineage"]


def test_a_second_process_on_one_name_is_turned_away(home):
    first = home.train("a")
    with RunFolder.named(home.path, "a").locked(0):
        assert home.train("a", "seed=1", status=1) == first
    assert "run.name=a is in use by another process" in home.output
