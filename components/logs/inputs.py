"""Finds the files that `input=` names, and reads the trajectories in them."""

import glob
import json
import logging
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from components.common.errors import RollforgeError
from components.io.bad_records import BadRecord, check_share
from components.io.files import FORMAT_VERSION, to_json
from components.io.records import read_records
from components.io.text_files import user_path
from components.logs import trace_files
from components.logs.formats import read_record
from components.logs.formats.atropos import Decode
from components.logs.trajectory import Trajectory

log = logging.getLogger(__name__)

_SUFFIXES = (".json", ".jsonl", ".ndjson", ".parquet", ".gz", ".weave")


def find_files(
    given: str | Sequence[str], home: Path | None = None, suffixes: Sequence[str] = _SUFFIXES
) -> list[Path]:
    """Expands files, folders and globs. The search of a folder skips Rollforge's own `home`."""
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
    """Yields each record's file:line with its trajectories, or a `BadRecord`."""
    if trace_files.matches_file(path):
        return trace_files.read_file(path)
    return read_records(path, lambda record, place: (place, read_record(record, decode)))


def read_logs_as_rows(paths: Sequence[Path], max_bad_share: float) -> Iterator[dict[str, Any]]:
    """Yields each log as a row of `kept.jsonl`. Unreadable records are reported at the end."""
    first_bad, bad, good = None, 0, 0
    for record in chain.from_iterable(map(read_file, paths)):
        if isinstance(record, BadRecord):
            first_bad, bad = first_bad or record, bad + 1
            continue
        good += 1
        for trajectory in record[1]:
            yield json.loads(to_json(trajectory.record())) | {"format_version": FORMAT_VERSION}
    check_share(first_bad, bad, good, max_bad_share)


def tokenizer_file(name: str) -> Path | None:
    path = user_path(name)
    return path / "tokenizer.json" if path.is_dir() else path if path.exists() else None


def load_decoder(name: str) -> Decode:
    """Returns a function that decodes ids, given a Hub model, a folder or a `tokenizer.json`."""
    from tokenizers import Tokenizer

    path = tokenizer_file(name)
    try:
        found = Tokenizer.from_file(str(path)) if path else Tokenizer.from_pretrained(name)
    except Exception as error:  # The tokenizers library raises plain exceptions.
        raise RollforgeError(f"read.tokenizer={name}: {str(error).splitlines()[0]}") from error
    return lambda ids: str(found.decode(ids, skip_special_tokens=False))
