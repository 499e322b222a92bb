"""What `flows.runs` prints: a table of runs, or one run with a few of its episodes."""

import re
import textwrap
import time
from pathlib import Path
from typing import Any

from rich.filesize import decimal

from components.common.errors import RollforgeError
from components.common.messages import Message, text_of
from components.io.store import Store
from components.report import score_rows, verdict
from components.types import Episode
from flows.cli import display, output
from tasks.runtime.cleanup.needs import Lineage
from tasks.runtime.episodes import first_episodes
from tasks.runtime.folders import RunFolder

_EPISODES, _MESSAGES, _CHARACTERS = 3, 12, 600
_UNITS = {"d": 86400, "h": 3600, "min": 60}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # A terminal would obey these.


def list_runs(home: Path) -> None:
    """The newest is last. A run's phases and roles count towards its size, and have no row."""
    lineage, parts = Lineage(Store(home / "store")), RunFolder.parts(home)
    hidden = {part.name for own in parts.values() for part in own}
    rows = []
    for run in (run for run in RunFolder.all(home) if run.name not in hidden):
        try:
            record, size = run.record(), lineage.bytes_of([run, *parts.get(run.name, ())])
            facts = [_recipe(record), run.status().replace("_", " "), _score(run.summary())]
            rows.append((_began(run), [run.name, *facts, _age(_began(run)), decimal(size)]))
        except RollforgeError:
            rows.append((0.0, [run.name, "", "unreadable", "", "", ""]))
    columns = ["name", "recipe", "status", "score", "age", "size"]
    output.table(columns, [row for _, row in sorted(rows)])


def show_run(run: RunFolder) -> None:
    summary, record = run.summary(), run.record()
    parts = RunFolder.parts(run.home).get(run.name, [])
    steps = [checkpoint.info["step"] for checkpoint in run.checkpoints()]
    output.facts(
        {
            "verdict": summary and verdict(summary),
            "command": record.get("command"),
            "status": f"{run.status().replace('_', ' ')}, begun {_age(_began(run))} ago",
            "saved": f"at steps {', '.join(map(str, steps))}" if steps else None,
            "parts": ", ".join(part.name for part in parts) or None,
        }
    )
    for warning in (summary or {}).get("warnings", ()):
        output.facts({"warning": _printable(warning)})
    if scores := summary and score_rows(summary):
        display.scores({label: score | {"parts": {}} for label, score in scores.items()})
    display.files(run, "model", "adapter", "kept.jsonl", "report.html", "summary.json")
    for episode in first_episodes(run, summary or {}, _EPISODES):
        print(f"\n{_printable(_transcript(episode))}")


def _recipe(record: dict[str, Any]) -> str:
    flow = re.match(r"python -m flows\.(\w+)", record.get("command") or "")
    return str(record["config"].get("recipe") or (flow[1] if flow else "-"))


def _score(summary: dict[str, Any] | None) -> str:
    """The first score of its report, with the bank or the role that it is of."""
    for label, score in score_rows(summary).items() if summary else ():
        return f"{display.figure(score)} {label.partition(',')[0]}"
    return "-"


def _began(run: RunFolder) -> float:
    return float(run.record().get("began") or (run.path / "run.json").stat().st_mtime)


def _age(began: float) -> str:
    seconds = time.time() - began
    ages = (f"{seconds // size:.0f} {unit}" for unit, size in _UNITS.items() if seconds >= size)
    return next(ages, f"{max(seconds, 0):.0f} s")


def _transcript(episode: Episode) -> str:
    lines = [f"problem {episode.problem}: {episode.end_reason}, reward {episode.env_return:g}"]
    lines += [textwrap.indent(_message(message), "  ") for message in episode.messages[:_MESSAGES]]
    more = len(episode.messages) - _MESSAGES
    return "\n".join(lines + [f"  ({more} more messages)"] * (more > 0))


def _message(message: Message) -> str:
    functions = [call["function"] for call in message.get("tool_calls") or ()]
    calls = [f"{function['name']}({function['arguments']})" for function in functions]
    text = "\n".join(filter(None, [text_of(message), *calls]))
    text = text if len(text) <= _CHARACTERS else f"{text[:_CHARACTERS]} ..."
    return f"{message['role']}: {text}".replace("\n", "\n  ")


def _printable(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
