"""Reads the rows of a user's table: a JSON, Parquet, CSV or text file, or a `datasets` dataset."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from components.common.errors import RollforgeError
from components.io import csv_records
from components.io.bad_records import BadRecord, Unreadable
from components.io.csv_records import Row
from components.io.records import Record, read_records
from components.io.text_files import read_text, suffix_of, user_path

Item = TypeVar("Item")

_SUFFIXES = (".json", ".jsonl", ".parquet", ".txt", *csv_records.SUFFIXES)
_MAX_BYTES = 2**30


def read_table(
    path: Path, column: str, convert: Callable[[Record], Item], required: bool = True
) -> Iterator[Item | BadRecord]:
    """Yields `convert(row)` for each row. Each line of a text file is a row with only `column`."""
    if suffix_of(path) in csv_records.SUFFIXES:
        return converted(csv_records.read_csv(path, column, required), convert)
    if suffix_of(path) == ".txt" and not (text := read_text(path, _MAX_BYTES)).lstrip().startswith(
        ('{"', '[{"')  # JSON Lines are sometimes saved as .txt.
    ):
        lines = enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), start=1)
        rows = ((f"{path}:{at}", {column: line.strip()}) for at, line in lines if line.strip())
        return converted(rows, convert)
    return read_records(path, lambda row, _place: convert(row))


def converted(
    rows: Iterable[Row | BadRecord], convert: Callable[[Record], Item]
) -> Iterator[Item | BadRecord]:
    for row in rows:
        if isinstance(row, BadRecord):
            yield row
            continue
        try:
            yield convert(row[1])
        except Unreadable as fault:
            yield BadRecord(row[0], str(fault))


def open_dataset(source: str, subset: str | None, split: str, key: str) -> Any:
    """Opens a dataset's folder or Hub id. `key` is the setting that names it."""
    from datasets import load_dataset, load_from_disk

    path = user_path(source)
    if not path.exists() and suffix_of(path) in _SUFFIXES:
        raise RollforgeError(f"{key}={source}: no such file")
    try:
        # `save_to_disk` writes this file and the next.
        if (path / "dataset_dict.json").exists():
            path /= split
        if (path / "state.json").exists():
            return load_from_disk(str(path))
        return load_dataset(str(path), subset, split=split)
    except Exception as error:  # The error may come from datasets, the Hub or Arrow.
        cause = " ".join(str(error.__cause__ or error).split())[:300]
        raise RollforgeError(f"{key}={source}: {cause}") from error
