"""Builds the bubblewrap command that runs Python with no network and one working folder."""

import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from components.common.errors import RollforgeError

HELPERS = 2  # bubblewrap runs two processes of its own, one outside the sandbox and one inside.
PYTHON = (str(Path(sys.executable).resolve()), "-I", "-S", "-B", "-u", "-X", "utf8")

_SYSTEM = ("/usr", "/bin", "/lib", "/lib64")
_OPT_OUT = "or pass sandbox=none to let the model's code run with all of your rights"


def command(folder: Path, writable: bool) -> list[str]:
    bind = "--bind" if writable else "--ro-bind"
    return [*_isolated(find()), bind, str(folder), "/task", "--chdir", "/task", "--remount-ro", "/"]


def find() -> str:
    """Returns the path of `bwrap`. Raises if it is missing or cannot start a sandbox here."""
    if (program := shutil.which("bwrap")) is None:
        raise RollforgeError(
            "actions run under bubblewrap, and bwrap is not on the PATH. Install it on Linux "
            f"(apt install bubblewrap, or dnf install bubblewrap), {_OPT_OUT}"
        )
    if cause := _start_error(program):
        raise RollforgeError(
            f"bubblewrap cannot start a sandbox here: {cause}. It needs user namespaces, which "
            f"containers and AppArmor often forbid. Allow them, {_OPT_OUT}"
        )
    return program


@cache
def _start_error(program: str) -> str | None:
    ran = subprocess.run(
        [*_isolated(program), *PYTHON, "-c", "import json, socket"],
        env={},
        capture_output=True,
        text=True,
        check=False,
    )
    return (ran.stderr.strip() or f"exit status {ran.returncode}") if ran.returncode else None


@cache
def _isolated(program: str) -> tuple[str, ...]:
    """Returns a command under which only system programs and Python's library are readable."""
    flags = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    usage = subprocess.run([program, "--help"], capture_output=True, text=True, check=False).stdout
    if "--disable-userns" in usage:  # Since 0.8, this stops code mounting in its own namespace.
        flags += ["--unshare-user", "--disable-userns"]
    for path in map(Path, _SYSTEM):
        if path.is_symlink():
            flags += ["--symlink", str(path.readlink()), str(path)]
        elif path.exists():
            flags += ["--ro-bind", str(path), str(path)]
    for own in (Path(PYTHON[0]), *Path(sys.base_prefix).resolve().glob("lib*")):
        if not own.is_relative_to("/usr"):
            flags += ["--ro-bind", str(own), str(own)]
    return (program, *flags, "--dev", "/dev", "--remount-ro", "/dev")
