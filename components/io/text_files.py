"""Reads users' text files."""

import json
import os
from pathlib import Path

from components.common.errors import RollforgeError


def user_path(path: str | Path) -> Path:
    """Expands `~`. Unlike `Path.expanduser`, it leaves an unknown user's name as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def read_text(path: Path, max_bytes: int) -> str:
    """Reads UTF-8, UTF-16 or UTF-32 text, with or without a byte-order mark."""
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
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
