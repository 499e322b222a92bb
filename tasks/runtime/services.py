"""Sets up what a flow needs while it runs: the run's lock, Prefect and MLflow."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from uuid import UUID

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.events.worker import EventsWorker
from prefect.exceptions import ObjectNotFound
from prefect.logging.handlers import APILogHandler
from prefect.settings import PREFECT_API_URL, temporary_settings
from tenacity import RetryError, Retrying, stop_after_delay

from components.common.errors import RollforgeError
from components.common.garbage import collector_paused
from components.common.servers import UNTIL_TRUE
from tasks.runtime.dead_runs import close_dead_runs
from tasks.runtime.folders import RunFolder
from tasks.runtime.moving import settle
from tasks.runtime.outlines import outlines_kept_in
from tasks.runtime.prefect_server import prefect_server
from tasks.runtime.tracking import Mlflow


@cache
def mlflow_of(home: Path) -> Mlflow:
    settle(home)
    with collector_paused():
        return Mlflow(home)


@contextmanager
def services(home: Path, name: str) -> Iterator[None]:
    with (
        locked(home, name),
        outlines_kept_in(home / "outlines.json"),
        prefect_server(home, meanwhile=lambda: mlflow_of(home)) as url,
        temporary_settings({PREFECT_API_URL: url}),
    ):
        close_dead_runs(home, mlflow_of(home), name)
        try:
            yield
        finally:
            APILogHandler().flush()
            # Prefect has no public way to send its queued events and disconnect before the server
            # stops. This worker is internal, so pyproject.toml pins Prefect to one minor version.
            EventsWorker.drain_all(timeout=10)


@contextmanager
def locked(home: Path, name: str) -> Iterator[None]:
    with RunFolder.named(home, name).locked(wait=3) as ours:
        if not ours:
            raise RollforgeError(
                f"run.name={name} is in use by another process; wait for it, or choose another name"
            )
        yield


def wait_until_recorded(task_run_id: UUID) -> None:
    """Waits for a task's final state to be saved. A server that stops loses its queued states."""
    poll = Retrying(**UNTIL_TRUE, stop=stop_after_delay(15))
    with get_client(sync_client=True) as client, suppress(RetryError):
        poll(_has_ended, client, task_run_id)


def _has_ended(client: SyncPrefectClient, task_run_id: UUID) -> bool:
    try:
        state = client.read_task_run(task_run_id).state
    except ObjectNotFound:
        return False
    return state is not None and state.is_final()
