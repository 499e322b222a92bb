"""Runs Prefect's API server, on a SQLite file under `home`, for the duration of one command."""

import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from types import FrameType

from filelock import FileLock

from components.common.processes import start_child
from components.common.servers import Server, is_healthy
from tasks.runtime.addresses import bypass_proxy, given_address

_SETTINGS = {
    "PREFECT_SERVER_UI_ENABLED": "false",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_DATABASE_TIMEOUT": "60",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
    # A transaction for each of a step's events would take a core from training.
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_BATCH_SIZE": "200",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "1",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
}


@contextmanager
def prefect_server(home: Path, meanwhile: Callable[[], object] = lambda: None) -> Iterator[str]:
    """Yields `PREFECT_API_URL`, or the URL of a new server. `meanwhile` runs during its start."""
    if url := given_address("PREFECT_API_URL"):
        meanwhile()
        yield url
        return
    folder = home / "prefect"
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        with building_database(folder / "prefect.db"):
            server, url = _start(folder)
            stack.enter_context(server)
            meanwhile()
            server.wait()
        yield url


@contextmanager
def building_database(database: Path) -> Iterator[None]:
    """Lets one process migrate at a time. Deletes a database whose first migration was cut off."""
    unfinished = database.with_suffix(".unfinished")
    with FileLock(database.with_suffix(".lock")):
        if unfinished.exists() or not database.exists():
            unfinished.touch()
            for leftover in database.parent.glob(f"{database.name}*"):
                leftover.unlink()
        yield
        unfinished.unlink(missing_ok=True)


def _start(folder: Path) -> tuple[Server, str]:
    bypass_proxy()
    with socket.socket() as listener:  # The child inherits it, so nobody else can take the port.
        listener.bind(("127.0.0.1", 0))
        url, descriptor = f"http://127.0.0.1:{listener.getsockname()[1]}/api", listener.fileno()
        env = _SETTINGS | {"PREFECT_HOME": str(folder)}
        start = partial(start_child, __name__, str(descriptor), env=env, pass_fds=[descriptor])
        ready = partial(is_healthy, f"{url}/health")
        log = folder / "server.log"
        return Server("Prefect's server", start, ready, log, stop_signal=signal.SIGINT), url


def _serve(descriptor: int) -> None:
    import uvicorn
    from prefect.server.api.server import create_app

    class OutlivesSigterm(uvicorn.Server):
        """Slurm and systemd send SIGTERM to all of a job's processes. The run still needs us."""

        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            if sig != signal.SIGTERM:
                super().handle_exit(sig, frame)

    app = create_app(ephemeral=True, final=True)
    config = uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=1)
    with suppress(KeyboardInterrupt):
        OutlivesSigterm(config).run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
