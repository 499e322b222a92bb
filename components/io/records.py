"""Reads the records of a JSON, JSON Lines or Parquet file. The content decides the file's type."""

import codecs
import gzip
import io
import json
import math
import zlib
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import IO, Any, TypeVar

from components.common.errors import RollforgeError
from components.io.bad_records import BadRecord, Unreadable
from components.io.files import FORMAT_VERSION
from components.io.json_stream import (
    MAX_CHARACTERS,
    JsonStream,
    NotANumber,
    RawRecord,
    fix_surrogates,
    parse_json,
    too_long,
)

Item = TypeVar("Item")
Record = dict[str, Any]

_SCORES = ("reward", "score")  # A NaN under these keys is an error, not a missing value.

# Bytes that do not decode become a lone surrogate, so that only their own record is rejected.
codecs.register_error("rollforge.mark", lambda error: ("\udc80", getattr(error, "end", 0)))


def read_records(path: Path, convert: Callable[[Record, str], Item]) -> Iterator[Item | BadRecord]:
    """Yields `convert(record, "file:line")`, or a `BadRecord` if that raises `Unreadable`."""
    try:
        with path.open("rb") as file:
            for found in _values(file, path):
                place = f"{path}:{found.line}"
                try:
                    yield convert(_checked(found), place)
                except Unreadable as fault:
                    text = found.text.encode(errors="replace").decode()
                    yield BadRecord(place, str(fault), text)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise RollforgeError(f"{path}: the gzip stream is cut off or damaged: {error}") from error
    except OSError as error:
        raise RollforgeError(f"{path}: cannot read the file: {error.strerror or error}") from error


def present(record: Record, known: Collection[str]) -> Record:
    """Drops null and NaN values, and lower-cases the keys that match one in `known`."""
    found = {}
    for key, value in record.items():
        if key not in known and key.strip().lower() in known:
            key = key.strip().lower()
        if value is not None and (type(value) is not NotANumber or key.endswith(_SCORES)):
            found[key] = value
    return found


def number(value: Any, name: str) -> float | None:
    """Parses a finite number, which may be saved as a string. Returns None if it is missing."""
    if value is None or (isinstance(value, str) and not value.strip()):
        return None
    try:
        if math.isfinite(result := float(value)):
            return result
    except (TypeError, ValueError, OverflowError):
        pass
    raise Unreadable(f"{name} is {shown(value)}, which is not a finite number")


def flag(value: Any, name: str) -> bool:
    spelt = str(value).strip().lower()
    if spelt not in ("true", "false", "1", "0", "1.0", "0.0"):
        raise Unreadable(f"{name} is {shown(value)}, which is neither true nor false")
    return spelt in ("true", "1", "1.0")


def string(value: Any, name: str) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise Unreadable(f"{name} is {shown(value)}, which is not text")
    return str(value)


def objects(value: Any, name: str) -> list[Record]:
    """Parses a list of objects, which tables often store as a JSON string."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        value = parse_json(value)
    if value is None or value == "":
        return []
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise Unreadable(f"{name} is {shown(value)}, which is not a list of objects")
    return value


def shown(value: Any) -> str:
    """Formats a value for an error message, in at most 60 characters."""
    text = json.dumps(value, default=str)
    return text if len(text) <= 60 else f"{text[:57]}..."


def _checked(found: RawRecord) -> Record:
    if found.fault:
        raise Unreadable(found.fault)
    if not isinstance(found.value, dict):
        raise Unreadable(f"the record is {shown(found.value)}, which is not a JSON object")
    if "\udc80" in found.text:
        raise Unreadable("it holds bytes that are not text; save the file as UTF-8")
    return dict(fix_surrogates(found.value, found.text))


def _values(file: io.BufferedReader, path: Path) -> Iterator[RawRecord]:
    start = file.peek(4)
    if start.startswith(b"PAR1"):
        yield from _parquet_rows(file, path)
        return
    unpacked = gzip.GzipFile(fileobj=file) if start.startswith(b"\x1f\x8b") else file
    encoding = json.detect_encoding(unpacked.peek(4)[:4])
    with io.TextIOWrapper(unpacked, encoding, "rollforge.mark") as text:
        yield from JsonStream(text, str(path))


def _parquet_rows(file: IO[bytes], path: Path) -> Iterator[RawRecord]:
    """Yields the rows of a Parquet file, with row numbers in place of line numbers."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(file)
        version = (table.metadata.metadata or {}).get(b"rollforge_logs", b"%d" % FORMAT_VERSION)
        if version != b"%d" % FORMAT_VERSION:
            raise RollforgeError(f"{path}: log format {version!r} is unknown; upgrade rollforge")
        rows = (row for batch in table.iter_batches(256) for row in batch.to_pylist())
        for line, row in enumerate(rows, start=1):
            text = json.dumps(without_nulls(row), default=str)
            try:
                if len(text) > MAX_CHARACTERS:
                    raise Unreadable(too_long())
                yield RawRecord(line, text, parse_json(text))
            except Unreadable as fault:
                yield RawRecord(line, text[:20_000], fault=str(fault))
    except pa.ArrowException as error:
        raise RollforgeError(f"{path}: not a whole Parquet file: {error}") from error


def without_nulls(value: Any) -> Any:
    """Drops the null keys that Parquet adds to give every object the same fields."""
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value
