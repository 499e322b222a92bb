"""Keeps a long-lived process, such as a notebook, from running a user's code that is out of date.

Cache keys are made from files. If an edited module were not imported again, its old code would be
run, and the result stored under the key of the new code.
"""

import importlib
import sys
import time
from collections.abc import Sequence
from importlib.util import cache_from_source
from pathlib import Path

from tasks.runtime.code import OUR_PACKAGES, code_digests, forget_code


class UserModules:
    def __init__(self) -> None:
        self._added: list[Path] = []  # The config folders that we put on `sys.path`.
        self._checked_at = time.time()
        self._specs: dict[str, object] = {}  # Of the modules that were imported at that time.

    def import_from(self, config_dirs: Sequence[Path]) -> None:
        """Makes these and the working folder importable, in place of earlier config folders."""
        folders = [*config_dirs, Path.cwd()]
        earlier = [folder for folder in self._added if folder not in folders]
        self._added = [f for f in config_dirs if f in self._added or str(f) not in sys.path]
        sys.path[:] = [entry for entry in sys.path if Path(entry) not in earlier]
        sys.path += [str(folder) for folder in folders if str(folder) not in sys.path]

        importlib.invalidate_caches()
        gone, current = _modules_in(earlier), _modules_in(folders)
        edited = {name for name, path in current.items() if self._was_edited(name, path)}
        for name in gone:
            del sys.modules[name]
        if gone or edited:
            forget_code()
        # In place, since a notebook's cells hold them. A module comes after those that it imports.
        for name in [n for n in current if edited and edited & code_digests([n]).keys()]:
            importlib.reload(sys.modules[name])
        self._checked_at = time.time()
        self._specs = {name: sys.modules[name].__spec__ for name in current}

    def _was_edited(self, name: str, path: Path) -> bool:
        """If a module was imported since the last check, its bytecode's age tells when that was."""
        edited, compiled = path.stat().st_mtime, Path(cache_from_source(str(path)))
        if self._specs.get(name) is not sys.modules[name].__spec__ and compiled.exists():
            return edited > compiled.stat().st_mtime
        return self._checked_at < edited <= time.time()


def _modules_in(folders: Sequence[Path]) -> dict[str, Path]:
    """The imported modules that were found in one of `folders`, and not in a venv inside it."""
    found = {}
    for name, module in list(sys.modules.items()):
        top, file = name.partition(".")[0], getattr(module, "__dict__", {}).get("__file__") or ""
        starts = tuple(f"{folder}/{top}{end}" for folder in folders for end in (".py", "/"))
        is_users = file.startswith(starts) and top not in (*OUR_PACKAGES, "conf", "__main__")
        if is_users and file.endswith(".py") and Path(file).exists():
            found[name] = Path(file)
    return found
