"""Rewrites the absolute paths in a home that was moved or copied, to leave the old place alone."""

import json
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from filelock import FileLock

from components.common.errors import RollforgeError
from components.io.files import DamagedFile, read_json, write_json
from components.io.store import rebased
from tasks.runtime.databases import MLFLOW_DATABASE, is_built
from tasks.runtime.folders import RunFolder
from tasks.runtime.tracking import home_tag

# MLflow has no API that changes these, and they hold the home's path or its URI.
_COLUMNS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "tags": ["value"],
    "trace_tags": ["value"],
    "model_versions": ["source", "storage_location"],
    "model_version_tags": ["value"],
}


def settle(home: Path) -> None:
    """Does nothing if the home is where it was last used. After a kill, it starts again."""
    place = home / "place.json"
    with FileLock(home / "locks" / ".place"):
        with suppress(DamagedFile):
            if read_json(place)["path"] == str(home):
                return
        for folder in RunFolder.all(home):
            with suppress(RollforgeError):  # A damaged run stops no other.
                _settle_run(folder)
        if is_built(database := home / "mlflow" / MLFLOW_DATABASE):
            _settle_mlflow(home, database)
        write_json(place, {"path": str(home)})


def _settle_run(folder: RunFolder) -> None:
    if (summary := folder.summary()) and summary != read_json(path := folder.path / "summary.json"):
        write_json(path, summary)
    if (path := folder.path / "adapter" / "adapter_config.json").exists():
        config = json.loads(path.read_bytes())
        if (moved := rebased(config, folder.home)) != config:
            (partial := path.with_suffix(".partial")).write_text(json.dumps(moved, indent=2))
            partial.replace(path)


def _settle_mlflow(home: Path, database: Path) -> None:
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        query = "SELECT artifact_location FROM experiments WHERE name = 'rollforge'"
        for (location,) in connection.execute(query).fetchall():
            old = Path(url2pathname(urlsplit(location).path)).parents[1]
            for before, after in (
                (f"{old.as_uri()}/", f"{home.as_uri()}/"),
                (f"{old}/", f"{home}/"),
            ):
                _replace_start(connection, before, after)
        retag = "UPDATE tags SET value = ? WHERE key = 'rollforge.home'"
        connection.execute(retag, [home_tag(home)])


def _replace_start(connection: sqlite3.Connection, before: str, after: str) -> None:
    for table, columns in _COLUMNS.items() if before != after else ():
        for column in columns:
            connection.execute(
                f"UPDATE {table} SET {column} = :after || substr({column}, length(:before) + 1) "
                f"WHERE substr({column}, 1, length(:before)) = :before",
                {"before": before, "after": after},
            )
