"""The files that `input=` names, and the trajectories in them."""

import glob
import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from components.common.errors import RollforgeError
from components.io.bad_records import BadRecord, Unreadable
from components.io.records import read_records
from components.io.text_files import read_text, user_path
from components.logs.atropos import Decode
from components.logs.formats import read_record
from components.logs.trace import is_trace, read_traces
from components.logs.trace_chat import episodes
from components.logs.trajectory import Trajectory

log = logging.getLogger(__name__)

_SUFFIXES = (".json", ".jsonl", ".ndjson", ".parquet", ".gz", ".weave")
_TRACE_FILE_BYTES = 500_000_000


def find_files(
    given: str | Sequence[str], home: Path | None = None, suffixes: Sequence[str] = _SUFFIXES
) -> list[Path]:
    """Each is a file, a folder or a glob. Searching a folder passes over our own `home`."""
    found: dict[Path, Path] = {}
    for name in [given] if isinstance(given, str) else given:
        path = user_path(name)
        matches = [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
        files = [file for match in sorted(matches) for file in _within(match, home, suffixes)]
        if not files:
            kinds = ", ".join(suffixes)
            cause = f"the folder has no {kinds} files" if path.is_dir() else "no such file"
            raise RollforgeError(f"input={name}: {cause}")
        found |= {file.resolve(): file for file in files}
    return list(found.values())


def _within(path: Path, home: Path | None, suffixes: Sequence[str]) -> list[Path]:
    if not path.is_dir():
        return [path]
    ours = home if home and not path.resolve().is_relative_to(home) else None
    files = [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
        and not (ours and file.resolve().is_relative_to(ours))
    ]
    if others := [file for file in files if file.suffix.lower() not in suffixes]:
        log.warning("%d files are not read, for their suffix; one is %s", len(others), others[0])
    return [file for file in files if file.suffix.lower() in suffixes]


def read_file(
    path: Path, decode: Decode | None = None
) -> Iterator[tuple[str, list[Trajectory]] | BadRecord]:
    """Each record's place, and its trajectories."""
    if _holds_traces(path):
        return _read_traces(path)
    return read_records(path, lambda record, place: (place, read_record(record, decode)))


def _holds_traces(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:  # The reader of records reports the fault.
        start = file.read(4096)
        return is_trace(start.decode(json.detect_encoding(start), "replace"))
    return False


def _read_traces(path: Path) -> Iterator[tuple[str, list[Trajectory]] | BadRecord]:
    for found in read_traces(read_text(path, _TRACE_FILE_BYTES), str(path)):
        if isinstance(found, BadRecord):
            yield found
            continue
        try:
            yield found[0], episodes(found[1])
        except Unreadable as fault:
            yield BadRecord(found[0], f"#facts: {fault}", found[1].text())


def tokenizer_file(name: str) -> Path | None:
    path = user_path(name)
    return path / "tokenizer.json" if path.is_dir() else path if path.exists() else None


def load_decoder(name: str) -> Decode:
    """Of a Hub model, a model's folder or a `tokenizer.json`."""
    from tokenizers import Tokenizer

    path = tokenizer_file(name)
    try:
        found = Tokenizer.from_file(str(path)) if path else Tokenizer.from_pretrained(name)
    except Exception as error:  # It raises plain exceptions.
        raise RollforgeError(f"read.tokenizer={name}: {str(error).splitlines()[0]}") from error
    return lambda ids: str(found.decode(ids, skip_special_tokens=False))
