"""The rows of a user's CSV or TSV file. Every cell stays text: 007 is not 7, nor NA a gap."""

import csv
import io
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from components.bad_records import BadRecord
from components.errors import RollforgeError
from components.text_files import read_text

SUFFIXES = (".csv", ".tsv")

_MAX_BYTES = 2**30


def read_rows(path: Path, column: str) -> Iterator[tuple[str, dict[str, str]] | BadRecord]:
    """Each with its file:line. The header is the first line that names `column`."""
    lines = io.StringIO(read_text(path, _MAX_BYTES), newline="").readlines()
    above, delimiter, names = _header(path, lines, column)
    reader, line = _reader(lines[above:], delimiter, strict=True), above + 1
    try:
        for cells in reader:
            place, line = f"{path}:{line}", above + reader.line_num + 1
            if not "".join(cells).strip():
                continue
            if len(cells) < len(names) or "".join(cells[len(names) :]).strip():
                yield BadRecord(place, f"it has {len(cells)} cells, and the header {len(names)}")
            else:
                yield place, {name: cell for name, cell in zip(names, cells, strict=False) if name}
    except csv.Error as error:
        raise RollforgeError(f"{path}:{line}: not valid CSV: {error}") from error


def _reader(lines: list[str], delimiter: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _header(path: Path, lines: list[str], column: str) -> tuple[int, str, list[str]]:
    delimiters = "\t,;" if path.suffix.lower() == ".tsv" else ",;\t"
    for (number, line), delimiter in product(enumerate(lines[:20], start=1), delimiters):
        names = [name.strip() for name in next(_reader([line[:100_000]], delimiter))]
        if column in names:
            while not names[-1]:
                names.pop()
            if twice := [name for name in names if name and names.count(name) > 1]:
                raise RollforgeError(f"{path}:{number}: two columns are named {twice[0]}")
            return number, delimiter, names
    first = lines[0].strip()[:100] if lines else ""
    raise RollforgeError(f"{path}:1: no column is named {column}; set env.column from {first!r}")
