"""The services that the tasks of one run share. A task reaches them through `current_run()`."""

import copy
import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any
from uuid import UUID

from prefect import Flow

from components.common.garbage import only_new_objects
from components.common.interrupt import Interrupt
from components.common.targets import Section, build
from components.io.files import json_digest
from components.io.store import Store
from components.types import Artifact
from tasks.config.command import RunnerSettings
from tasks.runtime.cluster import Cluster
from tasks.runtime.flow_runs import RUN_TAG, call_flow, stopped_from_prefect
from tasks.runtime.folders import RunFolder
from tasks.runtime.record import Record
from tasks.runtime.services import locked, services, wait_until_recorded
from tasks.runtime.tracking import home_tag

log = logging.getLogger(__name__)

_current: ContextVar["Run"] = ContextVar("run")
# Set by whoever calls a flow, so that another thread can ask the run to stop.
stop_request: ContextVar[Interrupt | None] = ContextVar("stop_request", default=None)


def current_run() -> "Run":
    return _current.get()


class Observer:
    """Is told how a run is getting on. The command line shows this as a progress bar."""

    def stage(self, title: str, cached: bool) -> None:
        """A stage begins."""

    def step(self, step: int, steps: int, metrics: dict[str, float]) -> None:
        """A training step has ended."""

    def checkpoint(self, step: int, steps: int, proxy: dict[str, Any] | None) -> None:
        """A checkpoint was saved or found in the cache. `proxy` is its score, if it has one."""

    def curated(self, summary: dict[str, Any]) -> None:
        """Logs were read, judged and filtered."""


class Clock:
    """The time that a run has taken, including what its cached stages once took."""

    def __init__(self) -> None:
        self._began = time.monotonic()
        self._made: set[str] = set()
        self._cached: dict[str, float] = {}

    def count(self, artifact: Artifact, cached: bool) -> None:
        if not cached:
            self._made.add(artifact.digest)
        elif artifact.digest not in self._made:
            self._cached[artifact.digest] = artifact.info["seconds"]

    def seconds(self) -> float:
        return time.monotonic() - self._began + sum(self._cached.values())

    def forget_cached(self) -> None:
        """For when training starts again from an earlier point, and may pass other stages."""
        self._cached.clear()


class Run:
    """One command under one name. Runs with the same name and `identity` are one run, restarted."""

    def __init__(
        self,
        home: Path,
        name: str,
        config: dict[str, Any],
        identity: dict[str, Any],
        runner: RunnerSettings | None = None,
        cache_scope: str | None = None,  # Runs share cached stages only within one scope.
    ) -> None:
        self.home, self.cache_scope = home, cache_scope
        self.store = Store(home / "store", RunFolder.named(home, name).mark_used)
        self.record = Record(home, name, config, identity, self.store)
        self.interrupt = stop_request.get() or Interrupt()
        self.observer, self.clock = Observer(), Clock()
        self.cluster: Cluster | None = None
        if runner and runner.name == "ray":
            self.cluster = Cluster(runner, self.record.folder.path, self.interrupt)
        self.resident: Any = None  # The models in memory. See resident.py.
        self.loaded = ExitStack()  # What must end when they are unloaded, such as vLLM servers.
        self.vllm_servers: dict[str, Any] = {}  # By role. See engines.py.
        self.root, self.suffix = self, ""
        self.children: dict[str, Record] = {}  # By suffix.
        self.task_runs: list[UUID] = []
        # What Prefect returned for each digest. It links tasks by the identity of these strings.
        self.results: dict[str, list[str]] = {}
        self._built: dict[str, Any] = {}
        self._warned: set[str] = set()
        self._said: set[str] = set()

    @contextmanager
    def opened(self) -> Iterator["Run"]:
        """Enter this inside the flow, because Prefect replaces the SIGTERM handler as it starts."""
        with self.interrupt.listening(), stopped_from_prefect(self.interrupt):
            try:
                with self._as_current():
                    yield self
            finally:
                if self.task_runs:
                    wait_until_recorded(self.task_runs[-1])
                if self.cluster:
                    self.cluster.close()

    @contextmanager
    def child(self, suffix: str, config: dict[str, Any]) -> Iterator["Run"]:
        """A run called `NAME-suffix`, with its own folder, summary and MLflow run.

        Earlier phases and a team's roles are recorded this way. With no suffix, it is this run.
        """
        if not suffix:
            yield self
            return
        parent, child = self.record, copy.copy(self)
        child.suffix, name = suffix, f"{parent.folder.name}-{suffix}"
        identity = parent.identity | {"part_of": [json_digest(self.root.record.identity), suffix]}
        child.record = Record(self.home, name, config, identity, self.store, self.root.record.id)
        self.children[suffix] = child.record
        with locked(self.home, name), child._as_current():
            child.record.tracker.set_parent(parent.tracker.run_id)
            yield child

    def build(self, section: Section) -> Any:
        """The object that a section names, built once for the run. An env may read large files."""
        if (key := json_digest(section)) not in self._built:
            self._built[key] = build(section)
        return self._built[key]

    def passed(self, stage: str, artifact: Artifact, cached: bool, seconds: float) -> None:
        self.clock.count(artifact, cached)
        self.record.track(artifact)
        for record in {self.record, self.root.record}:
            record.add_stage(stage, artifact, cached, seconds)

    def warn_once(self, warnings: dict[str, str]) -> None:
        """Shows each message, unless one with the same key has been shown in this run."""
        for key in [key for key in warnings if key not in self._warned]:
            self._warned.add(key)
            log.warning("%s", warnings[key])

    def say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            log.info("%s", message)

    def unload(self) -> None:
        self.resident = None
        self.vllm_servers.clear()
        self.loaded.close()

    @contextmanager
    def _as_current(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            with self.record.opened():
                try:
                    yield
                finally:
                    self.unload()
        finally:
            _current.reset(token)


def launch(
    flow: Flow[..., Any], home: Path, name: str, *parameters: Any
) -> tuple[RunFolder, dict[str, Any]]:
    """Calls a flow with the run's lock held and Prefect and MLflow up. Returns what it left."""
    interrupt = stop_request.get() or Interrupt()
    token = stop_request.set(interrupt)
    try:
        with services(home, name), only_new_objects():
            tags = [home_tag(home), RUN_TAG + name]
            summary: dict[str, Any] = call_flow(flow, name, tags, *parameters)
    finally:
        stop_request.reset(token)
    interrupt.check()  # A signal that came too late for this run still stops a multirun.
    return RunFolder.named(home, name), summary
