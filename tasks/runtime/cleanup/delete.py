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
        with store.lock:
            for folder in doomed.values():
                store.remove(folder.path)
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
            if _is_built_on(other, record, folder, has_twin):
                both = ",".join([*names, other.name])
                raise RollforgeError(
                    f"delete={folder.name}: {other.name} is built on it, and could not be run "
                    f"again without it. To delete them together, write 'delete=[{both}]'"
                )


def _is_built_on(other: RunFolder, record: dict[str, Any], run: RunFolder, has_twin: bool) -> bool:
    """Whether `other` names the run, one of its files or its model, and may read that again.

    If a twin of the run has the same model, the command says which of them was meant.
    """
    if not (may_train(record) or other.is_running()):
        return False
    config = record["config"]
    named = [config.get("resume_from"), config.get("source")]
    named += [] if other.complete else [(config.get("replay_of") or {}).get("run")]
    settings = json.dumps(config, ensure_ascii=False)
    if run.name in [Path(name).name for name in named if name] or f"runs/{run.name}/" in settings:
        return True
    values = [word.partition("=")[2] for word in shlex.split(record.get("command") or "")]
    is_meant = not has_twin or any(run.name in Path(value).parts for value in values)
    model = _model_of(run)
    return is_meant and model is not None and model in settings


def _model_of(run: RunFolder) -> str | None:
    return (run.path / "model").resolve().name if (run.path / "model").exists() else None
