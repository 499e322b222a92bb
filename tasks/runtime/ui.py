"""Serves the UIs of Prefect and MLflow for the data under `home`, unless the user has servers."""

import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from prefect.client.schemas.filters import FlowRunFilter
from prefect.settings import PREFECT_API_URL, temporary_settings

from components.common.errors import RollforgeError
from components.common.processes import start_program
from components.common.servers import Server, is_healthy
from tasks.runtime.addresses import bypass_proxy, given_address
from tasks.runtime.flow_page import relink_reports
from tasks.runtime.prefect_server import start_with_ui
from tasks.runtime.services import mlflow_of
from tasks.runtime.tracking import home_tag


@contextmanager
def user_interfaces(home: Path, prefect_port: int, mlflow_port: int) -> Iterator[dict[str, str]]:
    """Yields the URLs of both UIs and of Prefect's API."""
    bypass_proxy()
    api, tracking_uri = given_address("PREFECT_API_URL"), given_address("MLFLOW_TRACKING_URI")
    serves_mlflow, only_ours = not tracking_uri.startswith("http"), None
    with ExitStack() as stack:
        servers = []
        if serves_mlflow:
            _listen("mlflow", mlflow_port).close()
        if api:
            tags: Any = {"all_": [home_tag(home)]}
            only_ours = FlowRunFilter(tags=tags)
        else:
            server, api = start_with_ui(home, _listen("prefect", prefect_port))
            servers.append(stack.enter_context(server))
        mlflow = mlflow_of(home)
        if serves_mlflow:
            servers.append(stack.enter_context(_start_mlflow(home, mlflow_port)))
            mlflow.serve_at(f"http://127.0.0.1:{mlflow_port}")
        for server in servers:
            server.wait()
        stack.enter_context(temporary_settings({PREFECT_API_URL: api}))
        if serves_mlflow:
            relink_reports(mlflow.ui, only_ours)
        yield {"api": api, "prefect": api.removesuffix("/api"), "mlflow": mlflow.table_of_runs()}


def _listen(name: str, port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise RollforgeError(f"{name}_port={port}: {error.strerror}; choose another") from error


def _start_mlflow(home: Path, port: int) -> Server:
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--workers", "1"]
    command += ["--backend-store-uri", mlflow_of(home).client.tracking_uri, "--no-serve-artifacts"]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    start = partial(start_program, command, {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"})
    ready = partial(is_healthy, f"http://127.0.0.1:{port}/health")
    return Server("the mlflow server", start, ready, home / "mlflow" / "ui.log")
