"""The resource limits for a model's code, and the thread that enforces them."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil
from pydantic import Field, PositiveFloat, PositiveInt

from components.common.settings import Settings

_MB = 2**20
_POLL_SECONDS = 0.05
_ENTRY_BYTES = 4096  # Even an empty file counts as this many bytes.


class Limits(Settings):
    seconds: PositiveFloat = 10  # The time limit of one action.
    memory_mb: int = Field(512, ge=64)  # The most memory that an action may use.
    processes: PositiveInt = 16  # The most processes of an action. Threads count as processes.
    output_bytes: PositiveInt = 65_536  # The most that an action may print.
    disk_mb: PositiveInt = 64  # The most that the episode's folder may hold.
    tool_calls: PositiveInt = 200  # The most calls of tools in one action.

    def rlimits(self, helpers: int) -> dict[str, int]:
        """Returns limits that each cover one process or file. Root is exempt from RLIMIT_NPROC."""
        return {
            "RLIMIT_AS": self.memory_mb * _MB,
            "RLIMIT_FSIZE": self.disk_mb * _MB,
            "RLIMIT_NPROC": self.processes + helpers,
            "RLIMIT_NOFILE": 32,
            "RLIMIT_CORE": 0,
        }


class Watchdog(threading.Thread):
    """Enforces the limits on a process tree's totals. `helpers` of its processes are bwrap's."""

    def __init__(
        self, pid: int, helpers: int, folder: Path, limits: Limits, stop: Callable[[str], None]
    ) -> None:
        super().__init__(daemon=True)
        self._root, self._helpers = psutil.Process(pid), helpers
        self._folder, self._limits, self._halt = folder, limits, stop
        self.done = threading.Event()

    def run(self) -> None:
        while not self.done.wait(_POLL_SECONDS):
            with suppress(psutil.Error):
                if fault := self._fault():
                    self._halt(fault)
                    return

    def _fault(self) -> str | None:
        limits, threads, memory, unlinked = self._limits, 0, 0, 0
        for process in [self._root, *self._root.children(recursive=True)]:
            with suppress(psutil.Error):
                threads += process.num_threads()
                memory += process.memory_info().rss
            unlinked += _unlinked_bytes(process.pid)
            if threads > limits.processes + self._helpers:
                return f"it started more than {limits.processes} processes"
        if memory > limits.memory_mb * _MB:
            return f"it used more than {limits.memory_mb} MB of memory"
        if _holds_more(self._folder, limits.disk_mb * _MB - unlinked):
            return f"its files hold more than {limits.disk_mb} MB"
        return None


def _unlinked_bytes(pid: int) -> int:
    """Sums the sizes of the process's open files that are deleted or exist only in memory."""
    total = 0
    with suppress(OSError):
        for link in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(OSError):
                found = link.stat()
                total += 0 if found.st_nlink else found.st_size
    return total


def _holds_more(folder: Path, room: int) -> bool:
    """Says whether the folder holds more than `room` bytes, or cannot be measured."""
    waiting = [str(folder)]
    while waiting and room >= 0:
        try:
            with os.scandir(waiting.pop()) as entries:
                for entry in entries:
                    room -= max(entry.stat(follow_symlinks=False).st_size, _ENTRY_BYTES)
                    waiting += [entry.path] if entry.is_dir(follow_symlinks=False) else []
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            return True
    return room < 0
