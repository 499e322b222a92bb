"""The rewards of a swarm's evaluation episodes. They are kept in a file, to outlive a restart."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from components.io.files import FORMAT_VERSION


class Evaluations:
    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self.rewards: dict[int, dict[str, list[float]]] = {}  # By policy version, and then by task.
        for line in path.read_bytes().splitlines() if path and path.exists() else ():
            with suppress(ValueError):  # A kill or a full disk may have cut a line short.
                self._apply(json.loads(line))

    def add(self, version: int, task_id: str, reward: float) -> None:
        self._append({"policy_version": version, "task_id": task_id, "reward": reward})

    def drop_after(self, version: int) -> None:
        """Training has gone back to `version`, so later numbers will stand for other weights."""
        if any(known > version for known in self.rewards):
            self._append({"back_to": version})

    def _append(self, entry: dict[str, Any]) -> None:
        if self._path:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a", encoding="utf-8") as file:
                # The newline comes first, so that a line which was cut short spoils no other.
                file.write("\n" + json.dumps(entry | {"format_version": FORMAT_VERSION}))
        self._apply(entry)

    def _apply(self, entry: dict[str, Any]) -> None:
        if "back_to" in entry:
            self.rewards = {v: own for v, own in self.rewards.items() if v <= entry["back_to"]}
        else:
            by_task = self.rewards.setdefault(entry["policy_version"], {})
            by_task.setdefault(entry["task_id"], []).append(entry["reward"])
