"""The MLflow experiment that holds a home's runs. Resuming a run never depends on MLflow."""

import json
import logging
import os
import uuid
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from components.common.settings import flattened
from components.io.files import DamagedFile, json_digest, read_json, write_json
from tasks.runtime.addresses import given_address, without_login
from tasks.runtime.databases import MLFLOW_DATABASE, building_database, synced_once
from tasks.runtime.invocation import current_invocation
from tasks.runtime.tracker import Tracker

log = logging.getLogger(__name__)

_EXPERIMENT = "rollforge"
_KIND = "mlflow.experimentKind"  # Without it, the UI takes the experiment for a chatbot's traces.
_UI = "http://127.0.0.1:5000"  # Where `make ui` serves MLflow by default.
_VIEW = "scores"
_COLUMNS = (
    *("tags.`overrides`", "tags.`rollforge.status`"),
    *("metrics.`held_out/trained/mean`", "metrics.`held_out/base/mean`"),
    "metrics.`proxy/selected/mean`",
)


def home_tag(home: Path, at: Path | None = None) -> str:
    """Returns a tag that identifies this home's runs on a shared server, even if paths match.

    With `at`, it is the tag that the home had while it was there.
    """
    with FileLock(home / "locks" / ".id"):
        if not (path := home / "id.json").exists():
            write_json(path, {"id": uuid.uuid4().hex})
    return f"home-{json_digest([str(at or home), read_json(path)['id']])[:12]}"


class Mlflow:
    """Opens the store that `MLFLOW_TRACKING_URI` names, or else the home's own."""

    def __init__(self, home: Path, local: bool = False) -> None:
        """With `local`, it is the home's own in any case."""
        from mlflow import MlflowClient

        self.home_tag, self._folder = home_tag(home), home / "mlflow"
        self._folder.mkdir(parents=True, exist_ok=True)
        own = "" if local else given_address("MLFLOW_TRACKING_URI")
        database = self._folder / MLFLOW_DATABASE
        self.uri = own or f"sqlite:///{database}"
        with building_database(database), nullcontext() if own else synced_once(database):
            self.client = MlflowClient(self.uri, registry_uri=self.uri)
            self.experiment = self._experiment(None if own else self._folder / "artifacts")

    @property
    def ui(self) -> str:
        """The address of a team's server, or else the one that `make ui` last served at."""
        if self.uri.startswith("http"):
            return without_login(self.uri)
        served = _UI
        with suppress(DamagedFile):
            served = read_json(self._folder / "ui.json")["url"]
        return without_login(os.environ.get("ROLLFORGE_MLFLOW_UI", served))

    def serve_at(self, url: str) -> None:
        write_json(self._folder / "ui.json", {"url": url})

    def table_of_runs(self) -> str:
        """Saves a view that shows what each run overrode and scored, and returns its address."""
        view = json.dumps({"selectedColumns": _COLUMNS})
        self.client.set_experiment_tag(self.experiment, f"mlflow.sharedViewState.{_VIEW}", view)
        query = f"workflowType=machine_learning&viewStateShareKey={_VIEW}"
        return f"{self.ui}/#/experiments/{self.experiment}/runs?{query}"

    def file_page(self, run_id: str, name: str) -> str:
        return f"{self.ui}/#/experiments/{self.experiment}/runs/{run_id}/artifacts/{name}"

    def open(self, record_id: str, name: str, config: dict[str, Any]) -> Tracker:
        """Finds or creates the MLflow run for a run record, by a tag that survives a kill."""
        from mlflow.entities import Param

        if found := self.search(f"tags.`rollforge.id` = '{record_id}'"):
            run = found[0]
            self.client.update_run(run.info.run_id, status="RUNNING")
        else:
            tags = {"rollforge.id": record_id, "rollforge.home": self.home_tag}
            tags |= {"rollforge.run": name} | _how_it_was_started()
            run = self.client.create_run(self.experiment, tags=tags, run_name=name)
        tracker = Tracker(self.client, run)
        if not run.data.params:
            tracker.files.put_json("config.json", config)
            params = [Param(key, _readable(value)) for key, value in flattened(config).items()]
            self.client.log_batch(run.info.run_id, params=params)
        return tracker

    def running(self) -> Iterator[Any]:
        """Yields each run of this home whose status is RUNNING."""
        own = f"tags.`rollforge.home` = '{self.home_tag}'"
        yield from self.search(f"{own} and attributes.status = 'RUNNING'")

    def search(self, query: str) -> list[Any]:
        return list(self.client.search_runs([self.experiment], query))

    def _experiment(self, artifacts: Path | None) -> str:
        if not (found := self.client.get_experiment_by_name(_EXPERIMENT)):
            made = self.client.create_experiment(_EXPERIMENT, artifacts and artifacts.as_uri())
            found = self.client.get_experiment(made)
        if found.lifecycle_stage == "deleted":  # Its name cannot be used again.
            log.warning(
                "MLflow's experiment %s was deleted; restoring it and its runs", _EXPERIMENT
            )
            self.client.restore_experiment(found.experiment_id)
        if _KIND not in found.tags:
            self.client.set_experiment_tag(found.experiment_id, _KIND, "custom_model_development")
        return str(found.experiment_id)


def _how_it_was_started() -> dict[str, str]:
    invocation = current_invocation()
    tags = {"overrides": invocation.overrides, "rollforge.command": invocation.command}
    return {key: value[:4000] for key, value in tags.items() if value}


def _readable(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else str(value)
