"""Reads users' text files."""

import gzip
import json
import os
import zlib
from pathlib import Path

from components.common.errors import RollforgeError


def user_path(path: str | Path) -> Path:
    """Expands `~`. Unlike `Path.expanduser`, it leaves an unknown user's name as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def suffix_of(path: Path) -> str:
    """The suffix that says what a file holds: `.csv` for both `a.CSV` and `a.csv.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_text(path: Path, max_bytes: int) -> str:
    """Reads UTF-8, UTF-16 or UTF-32 text, with or without a byte-order mark. It may be a .gz."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise RollforgeError(f"{path}: the gzip stream is cut off or damaged: {error}") from error
    except OSError as error:
        raise RollforgeError(f"{path}: cannot read the file: {error.strerror}") from error
    if len(data) > max_bytes:
        raise RollforgeError(f"{path}: the file is over the limit of {max_bytes:,} bytes")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        cause = f"not {error.encoding.upper()} text; save the file as UTF-8"
        raise RollforgeError(f"{path}:{line}: {cause}") from error
