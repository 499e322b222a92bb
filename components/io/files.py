"""Writes and reads Rollforge's own versioned JSON files, and computes digests."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from components.common.errors import RollforgeError

FORMAT_VERSION = 1

to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


class DamagedFile(RollforgeError):
    pass


def write_json(path: Path, content: dict[str, Any]) -> None:
    """Writes atomically, so a kill or a full disk leaves any earlier file intact."""
    text = json.dumps({"format_version": FORMAT_VERSION, **content}, indent=1, allow_nan=False)
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_text(text + "\n", encoding="utf-8")
        flush(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
        version = content["format_version"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise DamagedFile(f"{path}: missing or damaged ({error})") from error
    if version != FORMAT_VERSION:
        raise RollforgeError(f"{path}: format version {version} is unknown; upgrade rollforge")
    return {key: value for key, value in content.items() if key != "format_version"}


def flush(path: Path) -> None:
    """Syncs a file, or a folder's entries, to disk so that it survives a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def follow_umask(folder: Path) -> None:
    """Gives the files of a new folder the usual permissions. safetensors makes its own private."""
    for file in folder.rglob("*"):
        if file.is_file():
            file.chmod(folder.stat().st_mode & 0o666)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def json_digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
