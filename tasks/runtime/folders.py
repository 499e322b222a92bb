"""`<home>/runs/<name>`: a run's record, its summary, and links to what it keeps in the store."""

import os
import re
import time
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from components.common.errors import RollforgeError
from components.common.settings import suggest
from components.io.files import DamagedFile, read_json, write_json
from components.io.store import Store, read_manifest, rebased
from components.io.text_files import user_path
from components.types import Artifact

_DIGEST = re.compile("[0-9a-f]{64}")

EMPTY_SUMMARY: dict[str, Any] = {
    "status": "failed",
    "stop_reason": None,
    "steps": None,
    "lineage": None,
    "mlflow_run_id": None,
    "model_path": None,
    "stages": [],
    "failures": {},
    "command": None,
    "warnings": [],
    "evaluation": {
        "proxy": None,
        "held_out": dict.fromkeys(("trained", "base", "random", "lookup", "constant")),
    },
}


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.name
        self.home = path.parent.parent

    @classmethod
    def named(cls, home: Path, name: str) -> "RunFolder":
        return cls(home / "runs" / name)

    @classmethod
    def all(cls, home: Path) -> list["RunFolder"]:
        return [cls(record.parent) for record in sorted(home.glob("runs/*/run.json"))]

    @classmethod
    def records(cls, home: Path) -> list[tuple["RunFolder", dict[str, Any]]]:
        """Every run with its record. One that cannot be read is left out, and stops no other."""
        found = []
        for folder in cls.all(home):
            with suppress(RollforgeError):
                found.append((folder, folder.record()))
        return found

    @classmethod
    def parts(cls, home: Path) -> dict[str, list["RunFolder"]]:
        """By a run's name, the runs of its phases and roles."""
        records, found = cls.records(home), defaultdict(list)
        names = {record["id"]: folder.name for folder, record in records}
        for part, record in records:
            # The first release's records name no whole. Its parts were a team's or a round's.
            whole = names.get(record["whole"]) if "whole" in record else part._whole_by_name()
            if whole and whole in names.values():
                found[whole].append(part)
        return dict(found)

    def _whole_by_name(self) -> str | None:
        if of_a_round := re.fullmatch(r"(.+)-round-\d+(-\w+)?", self.name):
            return of_a_round[1]
        whole = RunFolder.named(self.home, self.name.rpartition("-")[0])
        with suppress(RollforgeError):
            summary = whole.summary() or {}
            listed = [*summary.get("roles", {}).values(), *summary.get("phases", ())]
            return whole.name if self.name in [own["run"] for own in listed] else None
        return None

    @classmethod
    def find(cls, home: Path, source: str) -> "RunFolder | None":
        """By its name under `home`, or by its path."""
        for path in (home / "runs" / source, user_path(source)):
            if (path / "run.json").exists():
                return cls(path.resolve())
        return None

    @classmethod
    def require(cls, home: Path, source: str, key: str) -> "RunFolder":
        if folder := cls.find(home, source):
            return folder
        hint = suggest(source, (folder.name for folder in cls.all(home)))
        raise RollforgeError(f"{key}={source}: no such run in {home / 'runs'}; {hint}")

    @contextmanager
    def locked(self, wait: float) -> Iterator[bool]:
        """Whether we got the run's lock. The system frees it however its holder dies."""
        lock = FileLock(self.home / "locks" / self.name)
        try:
            lock.acquire(wait)
        except Timeout:
            yield False
            return
        try:
            yield True
        finally:
            lock.release()

    def record(self) -> dict[str, Any]:
        return dict(rebased(read_json(self.path / "run.json"), self.home))

    def summary(self) -> dict[str, Any] | None:
        path = self.path / "summary.json"
        return rebased(read_json(path), self.home) if path.exists() else None

    def is_running(self) -> bool:
        with self.locked(wait=0) as free:
            return not free

    def status(self) -> str:
        """A run that was killed has failed, even before a command has closed its records."""
        if self.record()["running"] and self.is_running():
            return "running"
        is_dead = self.record()["running"] and not self.complete
        return "failed" if is_dead else str((self.summary() or {}).get("status", "failed"))

    def make_way(self, identity: dict[str, Any]) -> "RunFolder | None":
        """If another run has this name, rename it rather than overwrite it, and return it."""
        try:
            if not self.path.exists() or self.record()["identity"] == identity:
                return None
        except DamagedFile:
            if not any(not entry.name.startswith(".") for entry in self.path.iterdir()):
                return None
        names = (self.path.with_name(f"{self.name}.{number}") for number in count(1))
        return RunFolder(self.path.rename(next(path for path in names if not path.exists())))

    def begin(self, identity: dict[str, Any], config: dict[str, Any], **facts: Any) -> str:
        """Returns the record's id, which a rerun keeps, as it does the time that it began."""
        self.path.mkdir(parents=True, exist_ok=True)
        earlier = self.record() if (self.path / "run.json").exists() else {}
        record = {"id": uuid.uuid4().hex, "began": time.time()} | earlier
        record |= {"running": True, **facts, "identity": identity, "config": config}
        write_json(self.path / "run.json", record)
        return str(record["id"])

    def unfinish(self) -> None:
        """Withdraw an earlier summary, now that work is being done which it does not describe."""
        (self.path / ".complete").unlink(missing_ok=True)
        for name in ("summary.json", "report.html"):
            (self.path / name).unlink(missing_ok=True)

    def end(self, summary: dict[str, Any] | None, complete: bool) -> None:
        """`summary=None` leaves the one that is there."""
        if summary is not None:
            (self.path / ".complete").unlink(missing_ok=True)
            write_json(self.path / "summary.json", summary)
            if complete:
                (self.path / ".complete").touch()
        write_json(self.path / "run.json", self.record() | {"running": False})

    @property
    def complete(self) -> bool:
        return (self.path / ".complete").exists()

    def link(self, name: str, target: Path) -> None:
        link = self.path / name
        link.parent.mkdir(exist_ok=True)
        partial = self.path / ".link.partial"
        partial.unlink(missing_ok=True)
        partial.symlink_to(os.path.relpath(target, link.parent))  # Relative, so a home can move.
        partial.replace(link)

    def linked(self) -> set[str]:
        """The digests of the artifacts that its links lead into."""
        links = [*_links(self.path), *(path for path in self.path.iterdir() if path.is_symlink())]
        return {digest for link in links for digest in _DIGEST.findall(str(link.readlink()))}

    def mark_used(self, artifact: Artifact) -> None:
        """An empty file for each digest tells the garbage collector what even a live run needs."""
        (self.path / ".uses").mkdir(parents=True, exist_ok=True)
        (self.path / ".uses" / artifact.digest).touch()

    def uses(self) -> set[str]:
        return {mark.name for mark in self.path.glob(".uses/*")}

    def keep(self, store: Store, checkpoint: Artifact) -> None:
        self.link(_link_name(checkpoint), store.path(checkpoint))

    def checkpoints(self) -> list[Artifact]:
        """Those that this run keeps, oldest first. Their weights may yet be damaged."""
        found = []
        for link in sorted(self.path.glob("checkpoints/step-*")):
            try:
                found.append(read_manifest(link))
            except DamagedFile:
                continue
        return found

    def prune(self, store: Store, kept: Iterable[Artifact]) -> None:
        """Let go of all but `kept`, and delete the checkpoints that no run keeps any more."""
        with store.lock:
            present = [c for c in kept if c.kind == "checkpoint" and store.path(c).exists()]
            for checkpoint in present:
                self.keep(store, checkpoint)
            names = {self.path / _link_name(checkpoint) for checkpoint in present}
            for link in set(_links(self.path)) - names:
                link.unlink()
            runs = (self.home / "runs").iterdir()
            wanted = {link.resolve().name for run in runs for link in _links(run)}
            for folder in store.root.glob("checkpoint/*"):
                if folder.name not in wanted:
                    store.prune(folder)


def _links(run: Path) -> list[Path]:
    folder = run / "checkpoints"
    return [path for path in folder.iterdir() if path.is_symlink()] if folder.is_dir() else []


def _link_name(checkpoint: Artifact) -> str:
    return f"checkpoints/step-{checkpoint.info['step']:06d}-{checkpoint.digest[:8]}"
