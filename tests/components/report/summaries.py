"""Summaries as runs write them, with scores from the real statistics."""

from components.evaluation.statistics import score


def solved(count, of=200):
    return score("solve_rate", [1.0] * count + [0.0] * (of - count))


def around(mean, metric="reward", n=40, spread=0.1):
    ci95 = [mean - spread, mean + spread]
    return {"metric": metric, "mean": mean, "n": n, "stderr": spread / 1.96, "ci95": ci95}


def summary(held_out=None, evaluation=None, **fields):
    scores = dict.fromkeys(("trained", "base", "random")) | (held_out or {})
    return {
        "status": "completed",
        "stop_reason": None,
        "steps": None,
        "model_path": None,
        "stages": [],
        "failures": {},
        "evaluation": {"proxy": None, "held_out": scores} | (evaluation or {}),
    } | fields
