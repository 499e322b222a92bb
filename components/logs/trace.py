"""Defines weave traces, and writes and parses their text notation.

A trace is a list of blocks, and lines such as `#startblock` are its markers. Text in a block's body
that looks like a marker is escaped with a backslash, so neither a tool nor the model can forge one.
"""

import json
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from components.io.bad_records import BadRecord, Unreadable
from components.io.files import FORMAT_VERSION
from components.io.json_stream import MAX_CHARACTERS, parse_json
from components.io.records import number, shown

MAIN = "main"
# The model writes these block types, in this order in each tick (one turn of the agent's loop).
WRITTEN = ("orientation", "action", "expectation", "observation_inference", "evaluation")
# These are the tags of blocks. An action with none of the last three ran without a problem.
BOOTSTRAP, REFUSED, RAISED, NO_TOOL = "bootstrap", "refused", "raised", "no_tool"
UNWANTED = "unwanted"  # It is added to `no_tool` if the action had to call a tool.

_WORDS = "weave|facts|subagent|startblock|endblock|index|timestamp|time_remaining|bm25_query"
_MARKER = rf"#(?:q:|tags:|(?:{_WORDS}|rejected)\b)"
MARKER = re.compile(_MARKER, re.IGNORECASE)
_ESCAPED = re.compile(rf"\\(?={_MARKER})", re.IGNORECASE)
_LINE = re.compile(rf"({_MARKER}) ?(.*)", re.DOTALL)
_ANSWER = re.compile(r"(.*) (Yes|No)\. \((\d{1,3}(?:\.\d+)?)%\)\s*", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Answer:
    """A `#q:` line holds a yes/no question, its answer and that answer's probability in percent."""

    question: str
    yes: bool
    percent: float

    @classmethod
    def draw(cls, question: str, p_yes: float, rng: random.Random) -> "Answer":
        yes = rng.random() < p_yes
        return cls(one_line(question), yes, round(100 * (p_yes if yes else 1 - p_yes), 3))

    @property
    def p_yes(self) -> float:
        return self.percent / 100 if self.yes else 1 - self.percent / 100

    def __str__(self) -> str:
        return f"{'Yes' if self.yes else 'No'}. ({self.percent:.3f}%)"


@dataclass(slots=True)
class Block:
    type: str
    body: str
    subagent: str = MAIN
    index: int = 0
    timestamp: float | None = None
    time_remaining: float | None = None
    bm25_query: str | None = None
    tags: tuple[str, ...] = ()
    answers: tuple[Answer, ...] = ()
    rejected: tuple[str, ...] = ()  # These candidates lost to `body`. The worst is first.

    @property
    def failed(self) -> bool:
        return not {REFUSED, RAISED, UNWANTED}.isdisjoint(self.tags)


@dataclass(slots=True)
class Trace:
    blocks: list[Block] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)  # It holds `task_id`, `reward` and so on.

    def text(self) -> str:
        head = f"#weave format_version: {FORMAT_VERSION}\n#facts {json.dumps(self.facts)}\n"
        return head + "".join(f"{line}\n" for block in self.blocks for line in _lines(block))


def escape(text: str) -> str:
    return MARKER.sub(r"\\\g<0>", text)


def one_line(text: str) -> str:
    return " ".join(text.split())


def read_traces(text: str, name: str) -> Iterator[tuple[str, Trace] | BadRecord]:
    """Yields each trace with its file:line. After a bad one, reading resumes at `#weave`."""
    first = 1
    for part in re.split(r"(?m)^\ufeff?(?=#weave\b)", text):
        if part.lstrip().partition("\n")[0].endswith("\r"):  # The file has CRLF line ends.
            part = part.replace("\r\n", "\n")
        if part.strip():
            reader = _Reader(first)
            try:
                yield f"{name}:{first}", reader.read(part)
            except Unreadable as fault:
                yield BadRecord(f"{name}:{reader.line}", str(fault), part[:MAX_CHARACTERS])
        first += part.count("\n")


def _lines(block: Block) -> Iterator[str]:
    yield from (f"#subagent {block.subagent}", f"#startblock type: {block.type}")
    yield f"#index {block.index}"
    if block.timestamp is not None:
        yield f"#timestamp {block.timestamp}"
    if block.time_remaining is not None:
        yield f"#time_remaining {block.time_remaining} seconds"
    if block.bm25_query:
        yield f"#bm25_query {one_line(block.bm25_query)}"
    if block.tags:
        yield f"#tags: {' '.join(block.tags)}"
    yield from (f"#rejected {json.dumps(text)}" for text in block.rejected)
    if block.body:
        yield escape(block.body)
    yield from (f"#q: {answer.question} {answer}" for answer in block.answers)
    yield "#endblock"


class _Reader:
    def __init__(self, line: int) -> None:
        self.line = line  # This is the number of the line being read.
        self._trace, self._subagent = Trace(), MAIN
        self._block: Block | None = None
        self._body: list[str] = []

    def read(self, text: str) -> Trace:
        if len(text) > MAX_CHARACTERS:
            raise Unreadable(f"the trace is over {MAX_CHARACTERS:,} characters")
        for self.line, line in enumerate(text.rstrip().split("\n"), start=self.line):  # noqa: B020
            found = _LINE.fullmatch(line)
            if self._block is None:
                self._between(*(found.groups() if found else (line.strip(), "")))
            elif found:
                self._within(self._block, *found.groups())
            else:
                self._body.append(line)
        if self._block is not None:
            raise Unreadable("the last block has no #endblock; is the file cut off?")
        if not self._trace.blocks:
            raise Unreadable("the trace has no blocks")
        return self._trace

    def _between(self, marker: str, rest: str) -> None:
        if marker == "#weave":
            version = rest.rpartition(":")[2].strip()
            if version != str(FORMAT_VERSION):
                raise Unreadable(f"trace format {shown(version)} is unknown; upgrade rollforge")
        elif marker == "#facts":
            if self._trace.blocks or self._trace.facts:
                raise Unreadable("#facts comes once, after the #weave line that starts a trace")
            self._trace.facts = _json(rest, dict, marker)
        elif marker == "#subagent":
            self._subagent = rest.strip() or MAIN
        elif marker == "#startblock":
            if not (kind := re.fullmatch(r"\s*type:\s*([\w-]+)\s*", rest)):
                raise Unreadable("write #startblock type: NAME")
            name = kind[1].lower().replace("-", "_")
            self._block, self._body = Block(name, "", self._subagent, len(self._trace.blocks)), []
        elif marker:
            raise Unreadable(f"{shown(marker)} is outside any block")

    def _within(self, block: Block, marker: str, rest: str) -> None:
        if marker == "#endblock":
            if rest.strip():
                raise Unreadable("there is text after #endblock; is a line break missing?")
            block.body = _ESCAPED.sub("", "\n".join(self._body))
            self._trace.blocks.append(block)
            self._block = None
        elif marker == "#index":
            block.index = int(number(rest, marker) or 0)
        elif marker in ("#timestamp", "#time_remaining"):
            setattr(block, marker[1:], number(rest.strip().removesuffix("seconds"), marker))
        elif marker == "#bm25_query":
            block.bm25_query = one_line(rest) or None
        elif marker == "#tags:":
            block.tags = tuple(rest.split())
        elif marker == "#rejected":
            block.rejected += (_json(rest, str, marker),)
        elif marker == "#q:":
            if not (found := _ANSWER.fullmatch(rest)) or float(found[3]) > 100:
                raise Unreadable("a #q: line must end like Yes. (82.091%)")
            block.answers += (Answer(found[1], found[2] == "Yes", float(found[3])),)
        else:
            raise Unreadable(f"{marker} is inside a block; is an #endblock missing?")


def _json(text: str, kind: type, marker: str) -> Any:
    if not isinstance(value := parse_json(text), kind):
        raise Unreadable(f"{marker} must be a JSON {'object' if kind is dict else 'string'}")
    return value
