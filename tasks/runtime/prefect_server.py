"""Prefect's API server, on SQLite under `home`, for as long as one command runs."""

import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
from filelock import FileLock

from components.common.errors import RollforgeError
from components.common.processes import start_child
from tasks.runtime.addresses import bypass_proxy, given_address

_START_SECONDS = 300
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
    """The API's URL: the user's `PREFECT_API_URL`, or that of a server which dies with us."""
    if url := given_address("PREFECT_API_URL"):
        meanwhile()
        yield url
        return
    folder = home / "prefect"
    folder.mkdir(parents=True, exist_ok=True)
    server = None
    try:
        with building_database(folder / "prefect.db"):
            server, url = _start(folder)
            meanwhile()
            _wait(server, url, folder / "server.log")
        yield url
    finally:
        if server is not None:
            _stop(server)


@contextmanager
def building_database(database: Path) -> Iterator[None]:
    """One process migrates at a time. A first migration that was cut short is started afresh."""
    unfinished = database.with_suffix(".unfinished")
    with FileLock(database.with_suffix(".lock")):
        if unfinished.exists() or not database.exists():
            unfinished.touch()
            for leftover in database.parent.glob(f"{database.name}*"):
                leftover.unlink()
        yield
        unfinished.unlink(missing_ok=True)


def _start(folder: Path) -> tuple["subprocess.Popen[bytes]", str]:
    bypass_proxy()
    with socket.socket() as listener, (folder / "server.log").open("wb") as log:
        listener.bind(("127.0.0.1", 0))
        server = start_child(
            "tasks.runtime.prefect_server",
            str(listener.fileno()),
            env=_SETTINGS | {"PREFECT_HOME": str(folder)},
            pass_fds=[listener.fileno()],
            stdout=log,
            stderr=log,
        )
        return server, f"http://127.0.0.1:{listener.getsockname()[1]}/api"


def _wait(server: "subprocess.Popen[bytes]", url: str, log: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    with httpx.Client(trust_env=False) as client:
        while server.poll() is None and time.monotonic() < deadline:
            try:
                if client.get(f"{url}/health").is_success:
                    return
            except httpx.TransportError:
                pass
            time.sleep(0.1)
    raise RollforgeError(f"Prefect's server did not start; see {log}")


def _stop(server: "subprocess.Popen[bytes]") -> None:
    with server:
        server.terminate()
        try:
            server.wait(10)
        except subprocess.TimeoutExpired:
            server.kill()


def _serve(descriptor: int) -> None:
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=True, final=True)
    config = uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=1)
    uvicorn.Server(config).run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
