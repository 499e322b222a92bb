"""Chooses what the report shows, and renders it. Text from logs and models is always escaped."""

import base64
import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2

from components.common.messages import Message, text_of
from components.filters.logs import REASONS
from components.report import charts
from components.report.baselines import not_beaten
from components.report.scores import figure, score_rows
from components.types import Artifact, Episode

_HERE = Path(__file__).parent
_CHARACTERS = 4000  # A longer message is cut off.
_TURNS = 60
# Curves with these prefixes are shown first, and the others are collapsed.
_MAIN = (
    "proxy/",
    "rollout/solve_rate",
    "rollout/return",
    "rollout/entropy",
    "train/loss",
    "judge/",
    "rewards/",
)


@dataclass
class Report:
    name: str
    summary: dict[str, Any]
    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    lineage: Sequence[Artifact] = ()
    episodes: list[dict[str, Any]] = field(default_factory=list)
    examples: list[dict[str, Any]] = field(default_factory=list)  # See `learning/preview.py`.

    def html(self) -> str:
        script = (_HERE / "viewer.js").read_text("utf-8")
        templates = jinja2.Environment(loader=jinja2.FileSystemLoader(_HERE), autoescape=True)
        drawn = [c for name in sorted(self.curves) if (c := charts.curve(name, self.curves[name]))]
        seconds = Counter[str]()
        once = {artifact.digest: artifact.info.get("seconds") for artifact in self.lineage}
        for stage in self.summary["stages"]:
            earlier = once.get(stage["digest"]) if stage["cached"] else None
            seconds[stage["name"] + ", in an earlier run" * bool(earlier)] += (
                earlier or stage["seconds"]
            )
        return templates.get_template("report.html").render(
            report=self,
            summary=self.summary,
            scores=charts.intervals(score_rows(self.summary)),
            not_beaten=not_beaten(self.summary.get("evaluation", {}).get("held_out", {})),
            figure=figure,
            main=[c for start in _MAIN for c in drawn if c["name"].startswith(start)],
            other=[c for c in drawn if not c["name"].startswith(_MAIN)],
            size=(charts.WIDTH, charts.HEIGHT),
            funnel=charts.bars(_funnel(self.summary.get("counts", {}))),
            settings={f"dropped: {why}": setting for why, setting in REASONS.items()},
            seconds=charts.bars(dict(seconds)),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )


def shown_episode(
    title: str, episode: Episode, advantages: Sequence[float | None] = ()
) -> dict[str, Any]:
    """Converts an episode to the viewer's data. A state that is a grid is drawn as a board."""
    facts: dict[str, Any] = {"problem": episode.problem, "ended": episode.end_reason}
    facts |= {"return": episode.env_return} if episode.has_outcome else {}
    facts |= episode.scores | episode.failures | ({"error": episode.error} if episode.error else {})
    turns = [
        {
            "board": _grid(turn.state),
            "messages": list(map(_message, turn.messages)),
            "reward": turn.reward,
            "advantage": advantages[at] if at < len(advantages) else None,
        }
        for at, turn in enumerate(episode.turns[:_TURNS])
    ]
    if (more := len(episode.turns) - _TURNS) > 0:
        facts["turns not shown"] = more
    return {"title": title, "facts": [[*fact] for fact in facts.items()], "turns": turns}


def _grid(state: str | None) -> list[str] | None:
    rows = (state or "").split("\n")
    is_grid = 1 < len(rows) <= 40 and len(set(map(len, rows))) == 1 and len(rows[0]) <= 40
    return rows if is_grid else None


def _message(message: Message) -> dict[str, Any]:
    def cut(text: str) -> str:
        more = len(text) - _CHARACTERS
        return text if more <= 0 else f"{text[:_CHARACTERS]} [{more} more characters]"

    functions = [call["function"] for call in message.get("tool_calls", ())]
    return {
        "role": message["role"] + " (failed)" * bool(message.get("is_error")),
        "thought": cut(str(message.get("reasoning_content", ""))),
        "text": cut(text_of(message)),
        "calls": [cut(f"{function['name']}({function['arguments']})") for function in functions],
    }


def _funnel(counts: dict[str, Any]) -> dict[str, float]:
    if "kept" not in counts:
        return {}
    unreadable = {"unreadable records": counts["unreadable"]} if counts["unreadable"] else {}
    dropped = {f"dropped: {why}": count for why, count in counts["dropped"].items()}
    return unreadable | {"read": counts["read"]} | dropped | {"kept": counts["kept"]}
