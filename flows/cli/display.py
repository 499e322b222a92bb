"""Tables of results: scores, benchmarks, and the funnel of logs."""

from typing import Any

from components import report
from components.evaluation.banks import LOSS, METRIC, PREFERENCE
from components.filters.logs import REASONS
from flows.cli.output import facts, table
from tasks.runtime.folders import RunFolder

_SHOWN_FIELDS = 8


def scores(rows: dict[str, dict[str, Any] | None]) -> None:
    metric = next((score["metric"] for score in rows.values() if score), METRIC)
    name = "solved" if metric == METRIC else metric.replace("_", " ")
    columns = ["", name, "95% interval", "logs" if metric in (LOSS, PREFERENCE) else "problems"]
    lines = []
    for label, score in rows.items():
        parts = score.get("parts", {}) if score else {}
        below = dict(parts) if len(parts) > 1 else {}
        below |= {"mean reward": score["reward"]} if score and "reward" in score else {}
        failed = sum(score.get("failures", {}).values()) if score else 0
        label += report.MEAN_OF_PARTS * bool(below and score and score.get("mean_of_parts"))
        lines.append([label + f" ({failed} failed)" * bool(failed), *_cells(score)])
        lines += [[f"  {part}", *_cells(own)] for part, own in below.items()]
    table(columns, lines)


def failures(counts: dict[str, int]) -> None:
    listed = ", ".join(f"{count} {cause}" for cause, count in counts.items())
    facts({"failures": f"{listed}; these episodes were set aside" if counts else None})


def benchmark(models: dict[str, dict[str, Any]]) -> None:
    """Prints success by type of task, or nothing if the env's tasks have no types."""
    kinds = next((list(figures["by_type"]) for figures in models.values()), [])
    rows = []
    for kind in [*kinds, None] if kinds else ():
        for model, figures in models.items():
            own = figures["by_type"][kind] if kind else figures
            success, cost = own["success"], [f"{own['steps']:.1f}", f"{own['seconds']:.2f}"]
            rows.append([kind or "all", model, *_cells(success), *cost])
    if rows:
        table(["type", "model", "solved", "95% interval", "tasks", "steps", "seconds"], rows)


def calls(models: dict[str, dict[str, Any]]) -> None:
    rows = [
        [name.replace("_", " "), model, *_cells(score)]
        for name in ("next_call", "next_tool")
        for model, found in models.items()
        if (score := found[name])
    ]
    if rows:
        table(["held-out", "model", "right", "95% interval", "calls"], rows)
    elif models:
        facts({"next call": "not measured: no held-out log makes one"})


def funnel(summary: dict[str, Any]) -> None:
    counts, judges = summary["counts"], summary["judges"]
    left = counts["read"]
    read = "synthetic logs" if summary.get("collected", {}).get("synthetic") else "read"
    rows = [["unreadable", str(counts["unreadable"]), "", ""]] if counts["unreadable"] else []
    rows.append([read, "", str(left), ""])
    for reason, dropped in counts["dropped"].items():
        left -= dropped
        rows.append([reason.replace("_", " "), str(dropped), str(left), REASONS[reason]])
    table(["", "dropped", "left", "to keep them, change"], [*rows, ["kept", "", str(left), ""]])
    facts({"calls": f"{counts['tool_calls']} tool calls in all that was read"})
    if (secrets := summary.get("secrets")) and secrets["logs"]:
        kinds = ", ".join(f"{count} {kind}" for kind, count in secrets["kinds"].items())
        facts({"secrets": f"masked in {secrets['logs']} of the kept logs: {kinds}"})
    facts({"unused": _unused_fields(summary["unused_fields"])})
    for pair in judges["agreement"]:
        if pair["spearman"] is not None:
            agreed = f"rank correlation {pair['spearman']:.2f} over {pair['n']} logs"
            facts({"judges": f"{' and '.join(pair['judges'])}: {agreed}"})


def _unused_fields(counts: dict[str, int]) -> str | None:
    """Keys come from the user's files, so a control character in one is spelt out."""
    shown = [
        f"{key[:60] if key.isprintable() else repr(key[:60])} ({count})"
        for key, count in list(counts.items())[:_SHOWN_FIELDS]
    ]
    if more := len(counts) - len(shown):
        shown.append(f"and {more} more in summary.json")
    return f"fields that no reader used: {', '.join(shown)}" if shown else None


def figure(score: dict[str, Any], value: float | None = None) -> str:
    return report.figure(score["metric"], score["mean"] if value is None else value)


def _cells(score: dict[str, Any] | None) -> list[str]:
    if score is None:
        return ["not measured", "", ""]
    low, high = (figure(score, end) for end in score["ci95"])
    interval = "none from one log" if score["n"] == 1 and low == high else f"{low} to {high}"
    return [figure(score), interval, str(score["n"])]


def files(folder: RunFolder, *names: str) -> None:
    """Prints the path of each of these that the run has left."""
    paths = {name.partition(".")[0]: folder.path / name for name in names}
    facts({label: path for label, path in paths.items() if path.exists()})
