"""A prompt, and the criteria that its answer must meet."""

import ast
import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from components.common.messages import Message, answer_of, folded, prompt_id
from components.io.bad_records import BadRecord, Unreadable
from components.io.json_stream import parse_json
from components.io.records import Record, present, shown, string
from components.io.tables import read_table
from components.types import Problem

_NUMBER = re.compile(r"(?<![\w.])-?(?:(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+)")
# Any letter but Thai, Japanese or Chinese.
_LETTER = r"[^\W\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]"
_LISTS = ("keywords", "forbidden", "must_call")
_KEYS = ("prompt", "type", "task_type", "answer", *_LISTS)


@dataclass(frozen=True)
class Task:
    prompt: str
    type: str = "task"
    answer: str | None = None
    keywords: Sequence[str] = ()  # The answer must contain each of these.
    forbidden: Sequence[str] = ()  # The answer must contain none of these.
    must_call: Sequence[str] = ()  # Each of these tools must have given a result.
    # Tools and checks see it; the model does not.
    data: dict[str, Any] = field(default_factory=dict)

    def is_done(self, messages: Sequence[Message]) -> bool:
        answer = answer_of(messages)
        worked = {m.get("name") for m in messages if m["role"] == "tool" and not m.get("is_error")}
        return (
            answer is not None
            and (self.answer is None or _gives_answer(answer, self.answer))
            and all(mentions(answer, word) for word in self.keywords)
            and not any(mentions(answer, word) for word in self.forbidden)
            and worked.issuperset(self.must_call)
        )

    def problem(self) -> Problem:
        return Problem(prompt_id(self.prompt), json.dumps(asdict(self)))

    @classmethod
    def of(cls, problem: Problem) -> "Task":
        return cls(**json.loads(problem.text))


def mentions(text: str, phrase: str) -> bool:
    """Matches whole words in any case. In scripts without spaces, any substring matches."""
    phrase = folded(phrase)
    before = rf"(?<!{_LETTER})(?<!\d[.,](?=\d))" * bool(re.match(_LETTER, phrase))
    after = rf"(?!{_LETTER})(?!(?<=\d)[.,]\d)" * bool(re.match(_LETTER, phrase[-1:]))
    return re.search(before + re.escape(phrase) + after, folded(text)) is not None


def _gives_answer(text: str, expected: str) -> bool:
    """An expected number must be the last one in the text, so that listing many earns nothing."""
    if not _NUMBER.fullmatch(expected.strip()):
        return mentions(text, expected)
    both = f"{expected} {text}".replace("\N{MINUS SIGN}", "-")
    numbers = [float(found.replace(",", "")) for found in _NUMBER.findall(both)]
    return len(numbers) > 1 and math.isclose(numbers[0], numbers[-1], rel_tol=1e-12)


def read_tasks(path: Path, need_criteria: bool) -> Iterator[Task | BadRecord]:
    return read_table(path, "prompt", lambda record: _task(record, need_criteria))


def _task(record: Record, need_criteria: bool) -> Task:
    given = {key: value for key, value in present(record, _KEYS).items() if value not in (None, "")}
    if not (prompt := string(given.pop("prompt", ""), "prompt")).strip():
        raise Unreadable(f"the task has no prompt; its keys are {shown(list(record))}")
    kind = string(given.pop("type", None) or given.pop("task_type", "task"), "type")
    if isinstance(given.get("answer"), bool):
        given["answer"] = str(given["answer"])
    answer = string(given.pop("answer"), "answer") if "answer" in given else None
    keywords, forbidden, must_call = (_phrases(given.pop(key, []), key) for key in _LISTS)
    if isinstance(given.get("data"), str) and given["data"].lstrip().startswith('{"'):
        given["data"] = parse_json(given["data"])
    data = given.pop("data") if isinstance(given.get("data"), dict) else {}
    if need_criteria and answer is None and not (keywords or forbidden or must_call):
        raise Unreadable("nothing could fail this task; give it an answer or keywords")
    return Task(prompt, kind, answer, keywords, forbidden, must_call, given | data)


def _phrases(value: Any, name: str) -> list[str]:
    if isinstance(value, str) and re.fullmatch(r"\s*\[.*\]\s*", value, re.DOTALL):
        with suppress(
            ValueError, SyntaxError
        ):  # A list in a CSV cell, as JSON or pandas writes it.
            value = ast.literal_eval(value.strip())
    phrases = [string(item, name) for item in (value if isinstance(value, list) else [value])]
    if not all(phrase.strip() for phrase in phrases):
        raise Unreadable(f"{name} holds an empty phrase")
    return phrases
