"""Rewrites the absolute paths in a home that was moved or copied, to leave the old place alone."""

import json
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from filelock import FileLock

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
    with FileLock(home / "locks" / ".place"):
        if (places := _places(home))[-1:] == [home]:
            return
        for folder in RunFolder.all(home):
            _settle_adapter(folder)
        if is_built(database := home / "mlflow" / MLFLOW_DATABASE):
            places += _settle_mlflow(home, database)
        write_json(home / "place.json", {"paths": list(map(str, [*places, home]))})


def own_tags(home: Path) -> set[str]:
    """The tags of this home's runs, including those from before it was moved."""
    return {home_tag(home, at) for at in [*_places(home), home]}


def _places(home: Path) -> list[Path]:
    with suppress(DamagedFile):
        return list(map(Path, read_json(home / "place.json")["paths"]))
    return []


def _settle_adapter(folder: RunFolder) -> None:
    """PEFT finds the base by this file. Our own records are rebased as they are read."""
    with suppress(FileNotFoundError, ValueError):
        config = json.loads((path := folder.path / "adapter" / "adapter_config.json").read_bytes())
        if (moved := rebased(config, folder.home)) != config:
            (partial := path.with_suffix(".partial")).write_text(json.dumps(moved, indent=2))
            partial.replace(path)


def _settle_mlflow(home: Path, database: Path) -> list[Path]:
    """Returns where the database says that the home was."""
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        query = "SELECT artifact_location FROM experiments WHERE name = 'rollforge'"
        locations = [location for (location,) in connection.execute(query)]
        earlier = [Path(url2pathname(urlsplit(uri).path)).parents[1] for uri in locations]
        for old in earlier:
            _replace_start(connection, f"{old.as_uri()}/", f"{home.as_uri()}/")
            _replace_start(connection, f"{old}/", f"{home}/")
            _replace_start(connection, home_tag(home, old), home_tag(home))
    return earlier


def _replace_start(connection: sqlite3.Connection, before: str, after: str) -> None:
    for table, columns in _COLUMNS.items() if before != after else ():
        for column in columns:
            connection.execute(
                f"UPDATE {table} SET {column} = :after || substr({column}, length(:before) + 1) "
                f"WHERE substr({column}, 1, length(:before)) = :before",
                {"before": before, "after": after},
            )
