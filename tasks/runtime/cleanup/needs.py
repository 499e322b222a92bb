"""Which artifacts a run needs in order to open and to carry on, and how much disk they take."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from components.io.files import DamagedFile
from components.io.store import Store, read_manifest
from components.types import Artifact
from tasks.runtime.folders import RunFolder


class Lineage:
    """Every artifact in a store, pruned ones included, as it was when this was made."""

    def __init__(self, store: Store) -> None:
        self.folders: dict[str, list[Path]] = defaultdict(list)  # By digest.
        self._artifacts: dict[str, Artifact] = {}
        for folder in store.folders():
            self.folders[folder.name].append(folder)
            with suppress(DamagedFile):
                self._artifacts[folder.name] = read_manifest(folder)

    def behind(self, digests: Iterable[str]) -> set[str]:
        """These, and all that they were made from."""
        found, pending = set(), list(digests)
        while pending:
            if (digest := pending.pop()) not in found:
                found.add(digest)
                if artifact := self._artifacts.get(digest):
                    sample = (
                        artifact.info.get("episodes") if artifact.kind == "checkpoint" else None
                    )
                    pending += [*artifact.sources, *([sample["digest"]] if sample else [])]
        return found

    def needed_by(self, run: RunFolder) -> set[str]:
        """The digests whose files the run needs. Of the rest of its lineage, the manifests will do.

        A run that has ended needs only the checkpoints that it links to and, if it only scored or
        exported a model, has no more need of that model.
        """
        linked, used, is_live = run.linked(), used_by(run), run.is_running()
        behind = self.behind(used) if is_live or may_train(run.record()) else used
        needed = linked | {digest for digest in behind if not self._is_checkpoint(digest)}
        # It links to a checkpoint that it took from the cache only once it saves one of its own.
        return needed if run.complete and not is_live else needed | run.uses()

    def bytes_of(self, runs: Iterable[RunFolder]) -> int:
        runs = list(runs)
        digests = set().union(*map(self.needed_by, runs))
        stored = [folder for digest in digests for folder in self.folders.get(digest, ())]
        return disk_bytes([*stored, *(run.path for run in runs)])

    def _is_checkpoint(self, digest: str) -> bool:
        return digest in self._artifacts and self._artifacts[digest].kind == "checkpoint"


def may_train(record: dict[str, Any]) -> bool:
    """`flows.evaluate` and `flows.export` have a `source`, and only read its model."""
    return "source" not in record["config"]


def used_by(run: RunFolder) -> set[str]:
    """The digests that the run has made or taken from the cache. Older runs list only stages."""
    stages = (run.summary() or {}).get("stages", ())
    return run.uses() | run.linked() | {stage["digest"] for stage in stages}


def disk_bytes(folders: Iterable[Path]) -> int:
    """A file with several hard links counts once."""
    return sum({(s.st_dev, s.st_ino): s.st_size for s in _stats(folders)}.values())


def _stats(folders: Iterable[Path]) -> Iterator[os.stat_result]:
    for folder in folders:
        for parent, _, names in os.walk(folder):
            for name in names:
                with suppress(FileNotFoundError):  # A live run has just removed it.
                    yield Path(parent, name).lstat()
