"""The sentence that opens a report claims only what was measured."""

import subprocess
import sys

import pytest

from components.report import score_rows, verdict
from tests.components.report.summaries import around, solved, summary

ROSE = {"base": solved(20), "trained": solved(160)}
RAISED = "Training raised the solve rate on 200 held-out problems from 10.0% to 80.0%"


def role(before, after, **others):
    return {"evaluation": {"held_out": {"base": around(before), "team": around(after), **others}}}


def group(name, mean, found=None, seeds=1):
    test = found and {"verdict": found}
    return {"runs": [name] * seeds, "mean": mean, "n": 64, "versus_first": test}


CASES = {
    f"{RAISED}.": summary(ROSE),
    f"{RAISED}, above the best baseline (lookup, 50.0%).": summary(
        ROSE | {"random": solved(30), "lookup": solved(100)}
    ),
    f"{RAISED}, but the model does not clearly beat the lookup baseline (78.0%).": summary(
        ROSE | {"random": solved(30), "lookup": solved(156)}
    ),
    f"{RAISED}, but the model does not beat the lookup baseline (90.0%).": summary(
        ROSE | {"lookup": solved(180)}
    ),
    "The solve rate on 200 held-out problems went from 10.0% to 14.0%, which may be noise (the "
    "95% intervals overlap).": summary({"base": solved(20), "trained": solved(28)}),
    "The solve rate on 200 held-out problems stayed at 0.0%.": summary(
        {"base": solved(0), "trained": solved(0)}
    ),
    "Training made the model worse: the solve rate on 200 held-out problems fell from 80.0% to "
    "10.0%.": summary({"base": solved(160), "trained": solved(20)}),
    "Training lowered the loss on 40 held-out logs from 2.000 to 1.000.": summary(
        {"base": around(2, "loss"), "trained": around(1, "loss")}
    ),
    "Training made the model worse: the loss on 40 held-out logs rose from 1.000 to 2.000.": (
        summary({"base": around(1, "loss"), "trained": around(2, "loss")})
    ),
    "The loss on 2 held-out logs went from 2.000 to 1.000, which may be noise (there are too "
    "few to tell).": summary({"base": around(2, "loss", n=2), "trained": around(1, "loss", n=2)}),
    "Training raised the solve rate on 200 proxy problems from 10.0% to 80.0%; the proxy also "
    "chose the checkpoint, so its score flatters.": summary(
        evaluation={"proxy": solved(160), "proxy_base": solved(20)}
    ),
    "The model has a solve rate of 80.0% (95% interval 73.9% to 85.0%) on 200 proxy problems; the "
    "proxy also chose the checkpoint, so its score flatters.": summary(
        evaluation={"proxy": solved(160), "proxy_base": around(0.2)}
    ),
    "Training changed nothing: the model equals its base.": summary(
        ROSE, validation={"differs_from_base": False}
    ),
    "Training raised the mean reward on 40 evaluation problems from 0.200 to 0.800.": summary(
        evaluation={"by_version": [around(0.2), around(0.5), around(0.8)]}
    ),
    f"{RAISED}; the run stopped early at step 7 (the budget ran out).": summary(
        ROSE, status="stopped_early", stop_reason="the budget ran out", steps=7
    ),
    "The run stopped early at step 7: stopped by SIGINT.": summary(
        status="stopped_early", stop_reason="stopped by SIGINT. Run it again", steps=7
    ),
    "The run failed: env.py:3 raised KeyError.": summary(
        ROSE, status="failed", stop_reason="env.py:3 raised KeyError\n  line 3"
    ),
    "With the trained team on 40 held-out problems, the writer's mean reward went from 0.300 to "
    "0.900, and the checker's went from 0.500 to 0.550 (which may be noise; not clearly above the "
    "always_ok baseline).": summary(
        roles={"writer": role(0.3, 0.9), "checker": role(0.5, 0.55, always_ok=around(0.6))}
    ),
    "With the trained team on 40 held-out problems, the writer's mean reward stayed at 0.300.": (
        summary(roles={"writer": role(0.3, 0.3)})
    ),
    "Training raised the score for sound actions on 40 held-out problems from 20.0% to 80.0%.": (
        summary({"base": around(0.2, "sound_actions"), "trained": around(0.8, "sound_actions")})
    ),
    "The model was trained for 1 step, and not scored here.": summary(steps=1),
    "The filters kept 1,200 of 2,000 logs, and 1 record could not be read.": summary(
        counts={"read": 2000, "kept": 1200, "unreadable": 1}
    ),
    "The model has a solve rate of 10.0% (95% interval 6.6% to 14.9%) on 200 problems, of which it "
    "saw 5 in training, but the model does not beat the random baseline (15.0%).": summary(
        score=solved(20), seen=solved(1, 5), random=solved(30), baselines=["random"]
    ),
    "Against a (50.0% over 2 seeds) on 64 held-out problems, b (52.0%) is within noise, and c "
    "(90.0%) is better, though the noise between seeds was not measured.": summary(
        split="held_out",
        metric="solve_rate",
        groups=[
            group("a", 0.5, seeds=2),
            group("b", 0.52, "within noise"),
            group("c", 0.9, "better on these seeds; seed noise not measured"),
        ],
    ),
    "The model of a was exported to out.gguf as a GGUF file.": summary(
        export={"format": "gguf", "source": "a", "path": "out.gguf"}
    ),
    "This rehearsal puts the full run of 100 steps at 12 minutes.": summary(
        ROSE, estimate={"steps": 100, "minutes": 12.4}
    ),
}


@pytest.mark.parametrize("sentence", CASES)
def test_the_verdict_says_what_was_measured(sentence):
    assert verdict(CASES[sentence]) == sentence


def test_each_score_has_a_label_and_is_followed_by_its_parts():
    trained = solved(9) | {"parts": {"easy": solved(8), "hard": solved(1)}}
    proxy = {"proxy": solved(7), "proxy_base": solved(2)}
    rows = score_rows(summary({"trained": trained, "base": solved(3)}, proxy))
    assert {label: round(200 * score["mean"]) for label, score in rows.items()} == {
        "held-out, trained": 9,
        "held-out, trained: easy": 8,
        "held-out, trained: hard": 1,
        "held-out, untrained": 3,
        "proxy, which chose the checkpoint": 7,
        "proxy, untrained": 2,
    }


def test_the_verdict_is_imported_without_what_renders_the_page():
    code = "import sys, components.report; print({'jinja2', 'polars', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
