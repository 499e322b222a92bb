"""Reads text files of weave traces. `logs/trace.py` defines their notation."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from components.io.bad_records import BadRecord, Unreadable
from components.io.text_files import read_text
from components.logs.trace import read_traces
from components.logs.trace_chat import episodes
from components.logs.trajectory import Trajectory

_MAX_BYTES = 500_000_000


def matches_file(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:  # `read_records` reports the error.
        start = file.read(4096)
        text = start.decode(json.detect_encoding(start), "replace").lstrip("\ufeff \t\r\n")
        return text.startswith(("#weave", "#subagent", "#startblock"))
    return False


def read_file(path: Path) -> Iterator[tuple[str, list[Trajectory]] | BadRecord]:
    for found in read_traces(read_text(path, _MAX_BYTES), str(path)):
        if isinstance(found, BadRecord):
            yield found
            continue
        try:
            yield found[0], episodes(found[1])
        except Unreadable as fault:
            yield BadRecord(found[0], f"#facts: {fault}", found[1].text())
