"""Removes deleted runs from the home's own MLflow and Prefect. Other homes' runs stay there."""

import os
import re
import shutil
import sqlite3
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter

from components.io.store import Store
from tasks.runtime.databases import MLFLOW_DATABASE, PREFECT_DATABASE, is_built
from tasks.runtime.flow_page import all_pages
from tasks.runtime.flow_runs import RUN_TAG
from tasks.runtime.folders import RunFolder
from tasks.runtime.moving import own_tags
from tasks.runtime.prefect_server import own_prefect_server
from tasks.runtime.run_files import RunFiles
from tasks.runtime.tracking import Mlflow


def champions(home: Path) -> set[str]:
    """The digests of the models that have any alias, here or on the team's server."""
    team = [Mlflow(home)] if os.environ.get("MLFLOW_TRACKING_URI") else []
    return {
        client.get_model_version(model.name, version).tags.get("digest", "")
        for client in (mlflow.client for mlflow in [*_own_mlflow(home), *team])
        for model in _every(client.search_registered_models)
        for version in model.aliases.values()
    }


def forget_versions(home: Path, needed: set[str]) -> None:
    """Deletes each version whose model has left the store, and its links to the weights."""
    for mlflow in _own_mlflow(home):
        client = mlflow.client
        for version in list(_every(client.search_model_versions)):
            digest, folder = version.tags.get("digest"), Path(version.tags.get("path", ""))
            if digest not in needed and folder.is_relative_to(home):
                path = version.source.removeprefix(f"runs:/{version.run_id}/")
                if path.startswith("models/") and (root := RunFiles(client, version.run_id).folder):
                    shutil.rmtree(root / path, ignore_errors=True)
                client.delete_model_version(version.name, version.version)


def forget_mlflow_runs(home: Path) -> None:
    """A run that made a version that is still registered stays, as its lineage."""
    from mlflow.entities import ViewType

    for mlflow in _own_mlflow(home):
        client, experiment = mlflow.client, mlflow.experiment
        runs = list(_every(partial(client.search_runs, [experiment], run_view_type=ViewType.ALL)))
        with Store(home / "store").lock:  # Runs are renamed under it.
            present = {folder.record()["id"] for folder in RunFolder.all(home)}
        registered = {version.run_id for version in _every(client.search_model_versions)}
        ours = (run for run in runs if run.data.tags.get("rollforge.home") == mlflow.home_tag)
        gone = {r.info.run_id for r in ours if r.data.tags["rollforge.id"] not in present}
        if not (gone := gone - registered):
            continue
        for run_id in gone:
            search = partial(client.search_traces, run_id=run_id, include_spans=False)
            traces = [t.info.trace_id for t in _every(partial(search, locations=[experiment]))]
            if traces:
                client.delete_traces(experiment, trace_ids=traces)
            client.delete_run(run_id)
        command = [sys.executable, "-P", "-m", "mlflow", "gc", "--backend-store-uri", mlflow.uri]
        command += ["--tracking-uri", mlflow.uri, "--run-ids", ",".join(gone)]
        if (purge := subprocess.run(command, capture_output=True, text=True)).returncode:
            raise ChildProcessError(f"mlflow gc failed: {purge.stderr.strip()[-400:]}")
        _compact(home / "mlflow" / MLFLOW_DATABASE)


def forget_flow_runs(home: Path) -> None:
    if not is_built(database := home / "prefect" / PREFECT_DATABASE):
        return
    ended: Any = {"type": {"any_": ["COMPLETED", "FAILED", "CANCELLED", "CRASHED"]}}
    with own_prefect_server(home) as url, SyncPrefectClient(url) as client:
        read = partial(client.read_flow_runs, flow_run_filter=FlowRunFilter(state=ended))
        flow_runs = all_pages(read)
        names = {path.name for path in home.glob("runs/*")}
        names |= {re.sub(r"\.\d+$", "", name) for name in names}  # It made way for another.
        homes = own_tags(home)
        for flow_run in (flow_run for flow_run in flow_runs if homes & set(flow_run.tags)):
            own = {tag.removeprefix(RUN_TAG) for tag in flow_run.tags if tag.startswith(RUN_TAG)}
            if own and own.isdisjoint(names):
                client.delete_flow_run(flow_run.id)
    # Prefect leaves these to services that run only while a server stays up.
    orphans = "flow_run_id NOT IN (SELECT id FROM flow_run)"
    tables = ("log", "artifact", "artifact_collection")
    # Only earlier releases kept events.
    events = ["DELETE FROM event_resources", "DELETE FROM events"]
    _compact(database, *(f"DELETE FROM {table} WHERE {orphans}" for table in tables), *events)


def _own_mlflow(home: Path) -> list[Mlflow]:
    return [Mlflow(home, local=True)] if is_built(home / "mlflow" / MLFLOW_DATABASE) else []


def _every(search: Callable[..., Any]) -> Iterator[Any]:
    """All the results of one of MLflow's searches."""
    yield from (page := search())
    while page.token:
        yield from (page := search(page_token=page.token))


def _compact(database: Path, *statements: str) -> None:
    """SQLite gives free pages back only when it rebuilds the file, which it does atomically."""
    with closing(sqlite3.connect(database, timeout=60, isolation_level=None)) as connection:
        for statement in (*statements, "VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)"):
            connection.execute(statement)
