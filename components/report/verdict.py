"""Says in one sentence what a run showed, and never more than it measured."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from components.evaluation.banks import LOSS, METRIC, PREFERENCE
from components.report.baselines import baselines_in, is_clearly_above
from components.report.scores import figure

Summary = Mapping[str, Any]
Score = Mapping[str, Any]

_FEWEST_PROBLEMS = 10  # A bootstrap interval of fewer is too narrow to support a claim.
_LONGEST_REASON = 200
_UNITS = {LOSS: "log", PREFERENCE: "pair"}
_FORMATS = {"adapter": "a PEFT adapter", "merged": "a merged model", "gguf": "a GGUF file"}


def verdict(summary: Summary) -> str:
    """Works on the summary of any kind of run, however it ended."""
    at = f" at step {summary['steps']}" if summary.get("steps") else ""
    reason = _first_sentence(summary.get("stop_reason") or "")
    status = summary["status"].replace("_", " ")
    if status == "completed":
        clause = _result(summary) or _unscored(summary)
    elif status == "stopped early" and (result := _result(summary)):
        clause = f"{result}; the run stopped early{at} ({reason})"
    else:
        ended = status if status in ("failed", "stopped early") else f"was {status}"
        clause = f"the run {ended}{at}" + (f": {reason}" if reason else "")
    return f"{clause[0].upper()}{clause[1:]}."


def _result(summary: Summary) -> str | None:
    kinds: dict[str, Callable[[Summary], str]] = {
        "groups": _comparison,
        "export": _export,
        "score": _evaluation,
        "estimate": _rehearsal,
        "roles": _team,
    }
    describe = next((kinds[key] for key in kinds if summary.get(key)), _training)
    return describe(summary)


def _unscored(summary: Summary) -> str:
    if summary.get("steps"):
        return f"the model was trained for {_count(summary['steps'], 'step')}, and not scored here"
    if "kept" in (counts := summary.get("counts", {})):
        bad = counts.get("unreadable")
        unread = f", and {_count(bad, 'record')} could not be read" if bad else ""
        return f"the filters kept {counts['kept']:,} of {_count(counts['read'], 'log')}{unread}"
    if traces := summary.get("traces"):
        played = _count(traces["played"], "episode")
        return f"the run collected {played} to learn from, {traces['solved']:,} of them solved"
    return "the run completed, and scored nothing"


def _training(summary: Summary) -> str | None:
    if _is_unchanged(summary):
        return "training changed nothing: the model equals its base"
    evaluation = summary.get("evaluation") or {}
    held_out = evaluation.get("held_out") or {}
    if trained := held_out.get("trained"):
        clause, improved = _change(held_out.get("base"), trained, "held-out")
        return clause + _against_baselines(trained, baselines_in(held_out), improved)
    if proxy := evaluation.get("proxy"):
        clause, _ = _change(evaluation.get("proxy_base"), proxy, "proxy")
        return f"{clause}; the proxy also chose the checkpoint, so its score flatters"
    if versions := evaluation.get("by_version"):
        first = versions[0] if len(versions) > 1 else None
        if first and first["n"] != versions[-1]["n"]:  # They were not scored on the same tasks.
            first = None
        return _change(first, versions[-1], "evaluation")[0]
    if base := held_out.get("base"):
        return f"the untrained model has {_has(base, 'held-out')}, and no trained one replaced it"
    return None


def _change(before: Score | None, after: Score, split: str) -> tuple[str, bool]:
    """Returns a clause, and whether the model clearly improved."""
    if not before or before["metric"] != after["metric"]:
        return f"the model has {_has(after, split)}", False
    what = f"the {_name(after)} on {_problems(after, split)}"
    if _shown(before) == _shown(after):
        return f"{what} stayed at {_shown(after)}", False
    span = f"from {_shown(before)} to {_shown(after)}"
    if doubt := _doubt(before, after):
        return f"{what} went {span}, which may be noise ({doubt})", False
    rose = after["mean"] > before["mean"]
    if rose == (after["metric"] == LOSS):
        return f"training made the model worse: {what} {'rose' if rose else 'fell'} {span}", False
    return f"training {'raised' if rose else 'lowered'} {what} {span}", True


def _doubt(before: Score, after: Score) -> str | None:
    if max(before["ci95"][0], after["ci95"][0]) <= min(before["ci95"][1], after["ci95"][1]):
        return "the 95% intervals overlap"
    return "there are too few to tell" if min(before["n"], after["n"]) < _FEWEST_PROBLEMS else None


def _against_baselines(score: Score, baselines: Mapping[str, Score], improved: bool) -> str:
    if not baselines:
        return ""
    name, best = max(baselines.items(), key=lambda item: item[1]["mean"])
    unbeaten = {key: own for key, own in baselines.items() if not is_clearly_above(score, own)}
    if not unbeaten:
        return f", above the best baseline ({name}, {_shown(best)})" if improved else ""
    name, best = max(unbeaten.items(), key=lambda item: item[1]["mean"])
    beat = "clearly beat" if score["mean"] > best["mean"] else "beat"
    joint = ", but" if improved else ", and"
    return f"{joint} the model does not {beat} the {name} baseline ({_shown(best)})"


def _team(summary: Summary) -> str:
    clauses: list[str] = []
    split = "held-out"
    for role, own in summary["roles"].items():
        scores = own["evaluation"]["held_out"]
        if not scores.get("base"):
            scores, split = own["evaluation"].get("proxy_lineups") or {}, "proxy"
        before, after = scores.get("base"), scores.get("team") or scores.get("trained")
        if not (before and after):
            return f"the team was trained for {_count(summary['steps'], 'step')}, and not scored"
        moved = _shown(before) != _shown(after)
        notes = ["its model is unchanged"] if _is_unchanged(own) else []
        notes += ["which may be noise"] if moved and _doubt(before, after) else []
        notes += [
            f"not clearly above the {name} baseline"
            for name, score in baselines_in(scores).items()
            if not is_clearly_above(after, score)
        ]
        note = f" ({'; '.join(notes)})" if notes else ""
        subject = f"the {role}'s" if clauses else f"the {role}'s {_name(after)}"
        went = f"went from {_shown(before)} to" if moved else "stayed at"
        clauses.append(f"{subject} {went} {_shown(after)}{note}")
    return f"with the trained team on {_problems(after, split)}, {_listed(clauses)}"


def _evaluation(summary: Summary) -> str:
    score, seen = summary["score"], summary.get("seen")
    clause = f"the model has {_has(score, '')}"
    clause += f", of which it saw {seen['n']:,} in training" if seen else ""
    baselines = {name: summary[name] for name in summary.get("baselines", ()) if summary[name]}
    return clause + _against_baselines(score, baselines, improved=True)


def _comparison(summary: Summary) -> str:
    (first, *others), metric = summary["groups"], summary["metric"]

    def named(group: Mapping[str, Any]) -> str:
        seeds = f" over {len(group['runs'])} seeds" if len(group["runs"]) > 1 else ""
        return f"{group['runs'][0]} ({figure(metric, group['mean'])}{seeds})"

    problems = _count(first["n"], f"{summary['split'].replace('_', '-')} problem")
    if not others:
        return f"on {problems}, {named(first)} was compared with nothing: all runs share settings"
    outcomes = [group["versus_first"]["verdict"] for group in others]
    alike: dict[str, list[str]] = {}
    for group, outcome in zip(others, outcomes, strict=True):
        alike.setdefault(outcome.partition(" on ")[0], []).append(named(group))
    clauses = [
        f"{_listed(names)} {'are' if names[1:] else 'is'} {outcome}"
        for outcome, names in alike.items()
    ]
    unmeasured = any("not measured" in outcome for outcome in outcomes)
    caveat = ", though the noise between seeds was not measured" if unmeasured else ""
    return f"against {named(first)} on {problems}, {_listed(clauses)}{caveat}"


def _export(summary: Summary) -> str:
    facts = summary["export"]
    form = _FORMATS.get(facts["format"], facts["format"])
    return f"the model of {facts['source']} was exported to {facts['path']} as {form}"


def _rehearsal(summary: Summary) -> str:
    estimate = summary["estimate"]
    minutes = _count(max(1, round(estimate["minutes"])), "minute")
    return f"this rehearsal puts the full run of {_count(estimate['steps'], 'step')} at {minutes}"


def _is_unchanged(summary: Summary) -> bool:
    return not (summary.get("validation") or {}).get("differs_from_base", True)


def _has(score: Score, split: str) -> str:
    low, high = (figure(score["metric"], end) for end in score["ci95"])
    interval = f"95% interval {low} to {high}"
    return f"a {_name(score)} of {_shown(score)} ({interval}) on {_problems(score, split)}"


def _name(score: Score) -> str:
    name = str(score["metric"]).replace("_", " ")
    if score["metric"] not in (METRIC, LOSS, PREFERENCE, "reward"):  # An env's own may be any word.
        return f"score for {name}"
    return f"mean {name}" if name == "reward" or score.get("mean_of_parts") else name


def _shown(score: Score) -> str:
    return figure(score["metric"], score["mean"])


def _problems(score: Score, split: str) -> str:
    return _count(score["n"], f"{split} {_UNITS.get(score['metric'], 'problem')}".strip())


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _listed(clauses: Iterable[str]) -> str:
    *others, last = clauses
    return f"{', '.join(others)}, and {last}" if others else last


def _first_sentence(text: str) -> str:
    first = re.split(r"\n|(?<=\.) (?=[A-Z])", text.strip())[0].rstrip(".: ")
    return first if len(first) <= _LONGEST_REASON else f"{first[:_LONGEST_REASON]}…"
