"""Builds the SQLite databases of Prefect and MLflow, safely beside other commands and kills."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from components.io.files import flush

PREFECT_DATABASE, MLFLOW_DATABASE = "prefect.db", "mlflow.db"


@contextmanager
def building_database(database: Path) -> Iterator[None]:
    """Lets one process migrate at a time. Deletes a database whose first migration was cut off."""
    unfinished = database.with_suffix(".unfinished")
    with FileLock(database.with_suffix(".lock")):
        if not is_built(database):
            unfinished.touch()
            flush(database.parent)
            for leftover in database.parent.glob(f"{database.name}*"):
                leftover.unlink()
        yield
        unfinished.unlink(missing_ok=True)


def is_built(database: Path) -> bool:
    return database.exists() and not database.with_suffix(".unfinished").exists()


@contextmanager
def synced_once(database: Path) -> Iterator[None]:
    """Use within `building_database`. A first migration then waits for the disk only at its end."""
    from sqlalchemy import Engine, event

    if is_built(database):
        yield
        return
    unsynced: list[sqlite3.Connection] = []

    def stop_syncing(connection: Any, _record: Any) -> None:
        if (
            isinstance(connection, sqlite3.Connection)
            and _file_of(connection) == database.resolve()
        ):
            connection.execute("PRAGMA synchronous = OFF")
            unsynced.append(connection)

    event.listen(Engine, "connect", stop_syncing)
    try:
        yield
    finally:
        event.remove(Engine, "connect", stop_syncing)
    for connection in unsynced:
        with suppress(sqlite3.ProgrammingError):  # It has been closed.
            connection.execute("PRAGMA synchronous = FULL")
    flush(database)


def _file_of(connection: sqlite3.Connection) -> Path:
    return Path(connection.execute("PRAGMA database_list").fetchone()[2]).resolve()
