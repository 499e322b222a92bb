"""A Ray cluster of one node, on 127.0.0.1, for as long as one run needs it."""

import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from components.common.errors import RollforgeError
from components.common.processes import start_child, stop_program

# Despite its name, this is Ray's one switch for binding loopback. It is read on import.
LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}

_OBJECT_BYTES = 2**30  # Only episodes pass through. Ray would reserve a third of the memory.


@contextmanager
def ray_head(cpus: int, log: Path) -> Iterator[str]:
    """Its address. It dies with us, and takes its workers along."""
    # Not under `home`: it holds Unix sockets, whose paths must be short.
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:
        read, write = os.pipe()
        with os.fdopen(read) as answer, log.open("wb") as output:
            options = {"pass_fds": [write], "stdout": output, "stderr": output, "cwd": folder}
            env = LOOPBACK | {"RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1"}  # SIGTERM is no crash.
            head = start_child("tasks.runtime.ray_head", str(cpus), str(write), env=env, **options)
            os.close(write)
            try:
                if not (address := answer.readline().strip()):
                    raise RollforgeError(f"Ray did not start; see {log}")
                yield address
            finally:
                stop_program(head)


def _serve(cpus: int, descriptor: int) -> None:
    import ray
    from ray._private.node import Node

    os.set_inheritable(descriptor, False)
    # With the dashboard and usage reports both off, Ray still starts that server, and the server
    # asks three clouds' metadata addresses where it is. No setting stops it.
    with patch.object(Node, "start_api_server"):
        context = ray.init(
            "local",
            num_cpus=cpus,
            include_dashboard=False,
            object_store_memory=_OBJECT_BYTES,
            _temp_dir=str(Path.cwd()),
        )
    os.write(descriptor, f"{context.address_info['gcs_address']}\n".encode())
    threading.Event().wait()


if __name__ == "__main__":
    _serve(*map(int, sys.argv[1:]))
