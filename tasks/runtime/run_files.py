"""The files of one MLflow run.

MLflow's client remembers each run's folder for the life of the process, by the run's id. In a
notebook, it would go on writing to the old place of a home that has been moved or copied.
"""

import json
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname


class RunFiles:
    def __init__(self, client: Any, run_id: str) -> None:
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        self.run_id, uri = run_id, client.get_run(run_id).info.artifact_uri
        self._repository = get_artifact_repository(uri, client.tracking_uri)
        place = urlsplit(uri)
        is_local = place.scheme in ("", "file") and not client.tracking_uri.startswith("http")
        # Their folder, if that is on this machine and no server stands between.
        self.folder = Path(url2pathname(place.path)) if is_local else None

    def has(self, path: str) -> bool:
        listed = self._repository.list_artifacts(str(PurePosixPath(path).parent))
        return any(file.path == path for file in listed)

    def put(self, file: Path, folder: str | None = None) -> None:
        self._repository.log_artifact(str(file), folder)

    def put_text(self, path: str, text: str) -> None:
        folder, _, name = path.rpartition("/")
        with TemporaryDirectory() as scratch:
            (file := Path(scratch, name)).write_text(text, "utf-8")
            self.put(file, folder or None)

    def put_json(self, path: str, content: Any) -> None:
        self.put_text(path, json.dumps(content, indent=2))
