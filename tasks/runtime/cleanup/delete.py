"""Deletes runs' folders. What they kept in the store stays until the garbage is collected."""

import json
import shlex
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from components.common.errors import RollforgeError
from components.common.settings import suggest
from components.io.store import Store
from tasks.runtime.cleanup.needs import may_train
from tasks.runtime.folders import RunFolder


def delete_runs(home: Path, names: Sequence[str]) -> list[str]:
    """Deletes these with their phases and roles, or nothing. Returns the names of all that went."""
    store, parts = Store(home / "store"), RunFolder.parts(home)
    asked = [_named(home, name) for name in dict.fromkeys(names)]
    doomed = {f.name: f for run in asked for f in (*parts.get(run.name, ()), run)}
    for whole, own in parts.items():
        for part in own if whole not in doomed else ():
            if part.name in doomed:
                raise RollforgeError(f"delete={part.name}: it is a part of {whole}; delete that")
    with ExitStack() as stack:
        for folder in doomed.values():
            if not stack.enter_context(folder.locked(wait=0)):
                raise RollforgeError(f"delete={folder.name}: it is running; stop it first")
        _check_unneeded(home, doomed, names)
        with store.scratch_folder() as trash, store.lock:
            for folder in doomed.values():
                folder.path.rename(trash / folder.name)
    return list(doomed)


def _named(home: Path, name: str) -> RunFolder:
    """Only a name will do, so that no path can lead out of the home."""
    known = [path.name for path in home.glob("runs/*") if path.is_dir()]
    if name not in known:
        raise RollforgeError(
            f"delete={name}: no such run in {home / 'runs'}; {suggest(name, known)}"
        )
    return RunFolder.named(home, name)


def _check_unneeded(home: Path, doomed: dict[str, RunFolder], names: Sequence[str]) -> None:
    others = [(run, record) for run, record in RunFolder.records(home) if run.name not in doomed]
    for folder in doomed.values():
        has_twin = _model_of(folder) in {_model_of(run) for run, _ in others}
        for other, record in others:
            if may_train(record) and _builds_on(record, folder, has_twin):
                both = ",".join([*names, other.name])
                raise RollforgeError(
                    f"delete={folder.name}: {other.name} is built on it, and could not be run "
                    f"again without it. To delete them together, write 'delete=[{both}]'"
                )


def _builds_on(record: dict[str, Any], run: RunFolder, has_twin: bool) -> bool:
    """Whether the run is the record's `resume_from`, `start_from` or `teacher`.

    The config names only the model. If a twin has that model too, the command says which was meant.
    """
    if Path(record["config"].get("resume_from") or "").name == run.name:
        return True
    values = [word.partition("=")[2] for word in shlex.split(record.get("command") or "")]
    is_meant = not has_twin or any(run.name in Path(value).parts for value in values)
    model = _model_of(run)
    return is_meant and model is not None and model in json.dumps(record["config"])


def _model_of(run: RunFolder) -> str | None:
    return (run.path / "model").resolve().name if (run.path / "model").exists() else None
