"""Frees what no run, champion or live command needs.

Each step leaves a home in which every run opens and carries on, so a kill loses nothing. A live
run marks each artifact under the store's lock as it makes or finds it, and the lock is held here
from the first look at those marks until the garbage has been moved out of the store.
"""

import json
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from components.common.errors import RollforgeError
from components.io.store import Store
from tasks.runtime.cleanup import histories
from tasks.runtime.cleanup.needs import Lineage, used_by
from tasks.runtime.folders import RunFolder

log = logging.getLogger(__name__)


def collect_garbage(home: Path) -> None:
    store = Store(home / "store")
    with FileLock(home / "locks" / ".gc"):
        store.clear_scratch()
        with FileLock(home / "locks" / ".registry"):
            needed = _sweep(store, home, histories.champions(home))
            _if_possible(histories.forget_versions, home, needed)
        _if_possible(histories.forget_mlflow_runs, home)
        _if_possible(histories.forget_flow_runs, home)


def _if_possible(forget: Callable[..., None], *arguments: Any) -> None:
    """A database needs free space in order to shrink, and a full disk may still have too little."""
    try:
        forget(*arguments)
    except Exception as error:
        log.warning("some history of deleted runs is left for the next gc=true: %.200s", error)


def _sweep(store: Store, home: Path, champions: set[str]) -> set[str]:
    """Returns the digests that keep their files."""
    with store.lock:
        lineage, needed, used = Lineage(store), set(champions), set(champions)
        for run in RunFolder.all(home):
            try:
                needed |= lineage.needed_by(run)
                used |= used_by(run)
            except RollforgeError as error:
                raise RollforgeError(
                    f"{error}. Nothing was freed, since there is no telling what {run.name} "
                    f"needs. Mend it, or add delete={run.name}"
                ) from error
        remembered = lineage.behind(used)
        for record in home.glob("cache/*"):  # First, so that no record outlives its files.
            if (digest := _digest_in(record)) and digest not in remembered:
                record.unlink()
        for digest in lineage.folders.keys() - needed:
            for folder in lineage.folders[digest]:
                if digest not in remembered:
                    store.remove(folder)
                elif not store.is_pruned(folder):
                    store.prune(folder)
    return needed


def _digest_in(record: Path) -> str | None:
    """A record is Prefect's JSON around our own. None if it is being written, or is not ours."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return str(json.loads(json.loads(json.loads(record.read_bytes())["result"]))["digest"])
    return None
