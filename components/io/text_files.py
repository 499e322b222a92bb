"""Users' text files, as editors really save them."""

import codecs
import os
from pathlib import Path

from components.common.errors import RollforgeError

# UTF-32 comes first: its little-endian mark begins with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def user_path(path: str | Path) -> Path:
    """With `~` expanded. Unlike `Path.expanduser`, it leaves an unknown user's name as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def read_text(path: Path, max_bytes: int) -> str:
    """UTF-8, UTF-16 or UTF-32 text, without its byte-order mark."""
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise RollforgeError(f"{path}: cannot read the file: {error.strerror}") from error
    if len(data) > max_bytes:
        raise RollforgeError(f"{path}: the file is over the limit of {max_bytes:,} bytes")
    encoding = encoding_of(data)
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        cause = f"not {encoding.upper()} text; save the file as UTF-8"
        raise RollforgeError(f"{path}:{line}: {cause}") from error


def encoding_of(data: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    if b"\0" in data[:2]:  # UTF-16 without a mark.
        return "utf-16-le" if data[0] else "utf-16-be"
    return "utf-8"
