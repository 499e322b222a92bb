"""Runs Prefect's API server, on a SQLite file under `home`, for one command or for `make ui`."""

import os
import shutil
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from components.common.processes import start_child
from components.common.servers import Server, is_healthy
from tasks.runtime.addresses import bypass_proxy, given_address
from tasks.runtime.databases import PREFECT_DATABASE, is_built

_APP = "tasks.runtime.prefect_app"
_SETTINGS = {
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_DATABASE_TIMEOUT": "60",
    "PY_KEY_VALUE_DISABLE_BEARTYPE": "true",  # Otherwise it compiles type checks as it is imported.
    # Stored events would repeat the task runs' own records, at several times their size.
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED": "false",
    # A transaction for each of a step's states would take a core from training.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
}
_FOR_ONE_COMMAND = {
    "PREFECT_SERVER_UI_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
}
_WITH_UI = {
    "PREFECT_SERVER_UI_ENABLED": "true",
    "PREFECT_SERVER_UI_API_URL": "/api",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "10",
}

_started_early: dict[Path, tuple[Server, str]] = {}  # By home, with each one's URL.


@contextmanager
def started_early(home: Path) -> Iterator[None]:
    """Starts the server for the next `prefect_server(home)`, which then has less time to wait.

    If nothing comes to use it, as when a command is refused, a new home is removed again.
    """
    if os.environ.get("PREFECT_API_URL") or home in _started_early:
        yield
        return
    for other in list(_started_early):  # It was a wrong guess.
        _started_early.pop(other)[0].kill()
    new_folders = [folder for folder in (home, *home.parents) if not folder.exists()]
    started = _started_early[home] = _start(home / "prefect")
    try:
        yield
    finally:
        if _started_early.get(home) is started:
            _started_early.pop(home)[0].kill()
            _remove_unused(home / "prefect", new_folders)


def has_database(home: Path) -> bool:
    return is_built(home / "prefect" / PREFECT_DATABASE)


@contextmanager
def prefect_server(home: Path, meanwhile: Callable[[], object] = lambda: None) -> Iterator[str]:
    """Yields `PREFECT_API_URL`, or the URL of a new server. `meanwhile` runs during its start."""
    if url := given_address("PREFECT_API_URL"):
        meanwhile()
        yield url
    else:
        with own_prefect_server(home, meanwhile) as url:
            yield url


@contextmanager
def own_prefect_server(home: Path, meanwhile: Callable[[], object] = lambda: None) -> Iterator[str]:
    server, url = _started_early.pop(home) if home in _started_early else _start(home / "prefect")
    try:
        meanwhile()
        server.wait()
    except BaseException:
        server.kill()  # It has nothing to save, and would heed a request only after its migrations.
        raise
    with server:
        yield url


def _remove_unused(folder: Path, new_folders: list[Path]) -> None:
    """Leaves a database that is built or being built, since another command may be using it."""
    database = folder / PREFECT_DATABASE
    with suppress(Timeout, OSError), FileLock(database.with_suffix(".lock"), timeout=0):
        if new_folders and not is_built(database):
            shutil.rmtree(folder)
            for new in new_folders:
                new.rmdir()


def start_with_ui(home: Path, listener: socket.socket) -> tuple[Server, str]:
    """Returns the server of `make ui`, which may not be ready yet, and the URL of its API."""
    origin = _url(listener).removesuffix("/api")
    # By default any web page could call the API, and so start code of its choice.
    settings = _WITH_UI | {"PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": origin}
    return _start_on(listener, home / "prefect", settings, "ui.log")


def _start(folder: Path) -> tuple[Server, str]:
    listener = socket.socket()
    listener.bind(("127.0.0.1", 0))
    return _start_on(listener, folder, _FOR_ONE_COMMAND, "server.log")


def _start_on(
    listener: socket.socket, folder: Path, settings: dict[str, str], log: str
) -> tuple[Server, str]:
    with listener:  # The child inherits it, so nobody else can take the port.
        folder.mkdir(parents=True, exist_ok=True)
        bypass_proxy()
        url, descriptor = _url(listener), listener.fileno()
        env = _SETTINGS | settings | {"PREFECT_HOME": str(folder)}
        start = partial(start_child, _APP, str(descriptor), env=env, pass_fds=[descriptor])
        ready = partial(is_healthy, f"{url}/health")
        server = Server("Prefect's server", start, ready, folder / log, stop_signal=signal.SIGINT)
        return server, url


def _url(listener: socket.socket) -> str:
    return f"http://127.0.0.1:{listener.getsockname()[1]}/api"
