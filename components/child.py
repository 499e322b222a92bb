"""Child processes that die with their parent, even one that is killed outright."""

import os
import runpy
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any


def start_child(
    module: str, *arguments: str, env: dict[str, str] | None = None, **options: Any
) -> "subprocess.Popen[bytes]":
    """`python -m module`, in a session of its own, so that Ctrl-C reaches the parent alone."""
    search = [str(Path(__file__).parent.parent), os.environ.get("PYTHONPATH", "")]
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "components.child", module, *arguments],
        stdin=subprocess.PIPE,
        start_new_session=True,
        env={**os.environ, **(env or {}), "PYTHONPATH": os.pathsep.join(filter(None, search))},
        **options,
    )


def _exit_with_parent() -> None:
    os.read(0, 1)  # Nothing is ever written: this returns when the parent's end closes.
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
