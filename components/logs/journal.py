"""Appends trajectories to a JSON Lines file as they finish."""

import os
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock

from components.io.files import FORMAT_VERSION, to_json
from components.logs.trajectory import Trajectory


def append(path: Path, trajectory: Trajectory) -> None:
    """Appends under a lock, and starts a new line if a killed process left half of one."""
    line = _line(trajectory)
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")), path.open("a+b") as file:
        size = file.tell()
        whole = not size or os.pread(file.fileno(), 1, size - 1) == b"\n"
        file.write(line if whole else b"\n" + line)


def write_all(path: Path, trajectories: Iterable[Trajectory]) -> None:
    with path.open("wb") as file:
        file.writelines(map(_line, trajectories))


def _line(trajectory: Trajectory) -> bytes:
    record = trajectory.record() | {"format_version": FORMAT_VERSION}
    return (to_json(record) + "\n").encode(errors="replace")
