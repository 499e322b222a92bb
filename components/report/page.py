"""Chooses what the report shows, and renders it. Text from logs and models is always escaped."""

import base64
import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from components.filters.logs import REASONS
from components.report import bars, charts
from components.report.baselines import not_beaten
from components.report.episodes import EpisodeSet
from components.report.score_charts import phase_name, score_charts
from components.report.scores import MEAN_OF_PARTS, figure, is_share, score_rows
from components.report.verdict import verdict
from components.types import Artifact

_HERE = Path(__file__).parent
_SCRIPTS = ("vendor/uPlot.iife.min.js", "elements.js", "charts.js", "viewer.js")
_STYLES = ("vendor/uPlot.min.css", "report.css")
_BRIEF_SHARE = 0.01  # Stages that took less of the run's time share one bar.
_TERMS = {
    "proxy": "the validation set",
    "random": "a policy that replies at random",
    "lookup": "a table of the best reply to each observation in training",
    "constant": "the best single reply",
}


@dataclass
class Report:
    name: str
    summary: dict[str, Any]
    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    lineage: Sequence[Artifact] = ()
    episodes: Sequence[EpisodeSet] = ()
    examples: list[dict[str, Any]] = field(default_factory=list)  # See `learning/preview.py`.
    legend: dict[str, str] = field(default_factory=dict)  # What a board's symbols mean.

    def html(self) -> str:
        summary, tables = self.summary, _score_tables(self.summary)
        scored = score_charts(self.name, summary, self.curves, self.lineage)
        drawn = charts.arrange(self.curves, scored, tables[0]["metric"] if tables else None)
        data = {
            "charts": [asdict(chart) for chart in (*drawn.first, *drawn.more)],
            "sets": [vars(s) | {"items": list(map(vars, s.items))} for s in self.episodes],
            "legend": self.legend,
        }
        return _template().render(
            report=self,
            summary=summary,
            verdict=verdict(summary),
            warnings=_warnings(summary),
            score_tables=tables,
            terms=_terms(tables),
            differences=_axis_of_differences(summary),
            charts=drawn,
            funnel=bars.amounts(_funnel(summary.get("counts", {}))),
            settings={f"dropped: {why}": setting for why, setting in REASONS.items()},
            seconds=bars.amounts(self._seconds_by_stage()),
            data=data,
        )

    def _seconds_by_stage(self) -> dict[str, float]:
        seconds = Counter[str]()
        once = {artifact.digest: artifact.info.get("seconds") for artifact in self.lineage}
        for stage in self.summary["stages"]:
            earlier = once.get(stage["digest"]) if stage["cached"] else None
            name = stage["name"].replace("_", " ") + ", in an earlier run" * bool(earlier)
            seconds[name] += earlier or stage["seconds"]
        long = {name: n for name, n in seconds.items() if n >= seconds.total() * _BRIEF_SHARE}
        brief = [n for name, n in seconds.items() if name not in long]
        return long | {f"{len(brief)} brief stages": sum(brief)} if brief[1:] else dict(seconds)


@cache
def _template() -> jinja2.Template:
    def read(*names: str) -> str:
        return "\n".join((_HERE / name).read_text("utf-8") for name in names)

    script = f"/* uPlot: {read('vendor/LICENSE.txt')} */\n{read(*_SCRIPTS)}"
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE), autoescape=True, trim_blocks=True
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.globals |= {
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "style": read(*_STYLES),
        "figure": figure,
        "duration": _duration,
        "phase_name": phase_name,
    }
    return templates.get_template("report.html")


def _warnings(summary: dict[str, Any]) -> list[str]:
    """What the run printed comes first, because it may say why the scores are as they are."""
    found = [*summary.get("warnings", ()), *summary.get("judges", {}).get("warnings", ())]
    for role, own in ({"": summary} | summary.get("roles", {})).items():
        if own.get("validation") and not own["validation"]["differs_from_base"]:
            found.append(f"The {role or 'model'} equals its base: training changed nothing.")
        sentences = not_beaten(own["evaluation"].get("held_out") or {})
        found += [f"{role}, beside untrained partners: {s}" if role else s for s in sentences]
    if failures := summary.get("failures"):
        counts = ", ".join(f"{count:,} {cause}" for cause, count in failures.items())
        found.append(f"Episodes were set aside: {counts}.")
    return list(dict.fromkeys(found))


def _score_tables(summary: dict[str, Any]) -> list[dict[str, Any]]:
    """A table and an axis for each metric. Only the first score's parts are shown unfolded."""
    rows = score_rows(summary)
    for model, found in summary.get("calls", {}).items():
        label = "held-out, " + {"base": "untrained"}.get(model, model)
        rows |= {f"{label}, {name.replace('_', ' ')}": s for name, s in found.items() if s}
    tables: dict[str, dict[str, Any]] = {}
    whole, wholes = "", 0
    for label, score in rows.items():
        if not (is_part := bool(whole) and label.startswith(f"{whole}: ")):
            whole, wholes = label.removesuffix(MEAN_OF_PARTS), wholes + 1
        table = tables.setdefault(score["metric"], {"rows": [], "folded": []})
        bank = re.match(r"(.*?(held-out|proxy))?", label)
        style = _style(whole) + " part" * is_part
        row = {"label": label, "score": score, "style": style, "bank": bank and bank[0]}
        table["folded" if is_part and wholes > 1 else "rows"].append(row)
    for metric, table in tables.items():
        scores = [row["score"] for row in table["rows"] + table["folded"]]
        table |= {"metric": metric, "axis": bars.score_axis(metric, scores)}
    return list(tables.values())


def _terms(tables: Sequence[dict[str, Any]]) -> dict[str, str]:
    """Explains the words of ours that the tables use."""
    words = {word for table in tables for row in table["rows"] for word in row["label"].split(", ")}
    return {term: meaning for term, meaning in _TERMS.items() if term in words}


def _style(label: str) -> str:
    words = label.split(", ")
    if "untrained" in words:
        return "untrained"
    is_model = any(word in label for word in ("trained", "checkpoint", "problems", "training"))
    return "trained" if is_model else "baseline"


def _axis_of_differences(summary: dict[str, Any]) -> bars.Axis | None:
    tests = [group["versus_first"] for group in summary.get("groups", ())[1:]]
    ends = [end for test in tests for end in test["ci95"]]
    return bars.Axis.covering(ends, is_share(summary["metric"])) if tests else None


def _funnel(counts: dict[str, Any]) -> dict[str, float]:
    if "kept" not in counts:
        return {}
    unreadable = {"unreadable records": counts["unreadable"]} if counts["unreadable"] else {}
    dropped = {f"dropped: {why}": count for why, count in counts["dropped"].items()}
    return unreadable | {"read": counts["read"]} | dropped | {"kept": counts["kept"]}


def _duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"
