"""One run of one command: what its tasks share, and the summary that every ending leaves."""

import copy
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Generic
from uuid import UUID

from prefect import Flow

from components.common.interrupt import Interrupt, Interrupted
from components.io.files import json_digest
from components.io.store import Store
from components.types import Artifact
from tasks.config import Config, PlayConfig
from tasks.report import write_report
from tasks.runtime.cluster import Cluster
from tasks.runtime.folders import EMPTY_SUMMARY, RunFolder
from tasks.runtime.services import mlflow_of, services, wait_until_recorded

log = logging.getLogger(__name__)

_PARTS = ("mean", "ci95_low", "ci95_high")


class Run(Generic[Config]):
    def __init__(self, config: Config, name: str, identity: dict[str, Any]) -> None:
        """Runs of one name and one `identity` are the same run, started again."""
        self.config = config
        self.folder = RunFolder.named(config.home, name)
        self.identity = identity | {"config": config.digest()}
        self.store = Store(config.home / "store")
        self.interrupt = Interrupt()
        self.cluster: Cluster | None = None
        if isinstance(config, PlayConfig) and config.runner.name == "ray":
            self.cluster = Cluster(config.runner, self.folder.path, self.interrupt)
        self.summary = copy.deepcopy(EMPTY_SUMMARY)
        self.cache_scope: str | None = None  # Runs share cached work only within one scope.
        self.last_task_run: UUID | None = None
        self.artifacts: dict[str, Artifact] = {}  # By digest, as they were met.
        self.bank_sizes: dict[str, int] = {}
        self._results: list[str] = []
        self._began = time.monotonic()
        self._made: set[str] = set()
        self._cached_seconds: dict[str, float] = {}

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        """What Prefect shows of a run that is a flow's parameter."""
        return iter(self.config.model_dump(mode="json").items())

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Enter it inside the flow: Prefect replaces the SIGTERM handler as a flow starts."""
        with self.interrupt.listening():
            self._begin()
            try:
                yield
            except Interrupted as stop:
                self._fail("stopped_early", str(stop), "KILLED")
                raise
            except BaseException as error:
                self._fail("failed", str(error) or type(error).__name__, "FAILED")
                raise
            else:
                self.summary["seconds"] = round(time.monotonic() - self._began, 1)
                self.summary["status"] = (
                    "stopped_early" if self.summary["stop_reason"] else "completed"
                )
                write_report(self)
                self.tracker.finish(self.summary, "FINISHED")
                self.folder.end(self.summary, complete=True)
            finally:
                if self.last_task_run:
                    wait_until_recorded(self.last_task_run)
                if self.cluster:
                    self.cluster.close()

    def launch(self, flow: Flow[Any, Any]) -> None:
        with services(self.config.home, self.folder.name):
            flow.with_options(flow_run_name=lambda: self.folder.name)(self)
        self.interrupt.check()  # A signal too late for this run still stops a multirun.

    def note(self, stage: str, artifact: Artifact, cached: bool, seconds: float) -> None:
        """Enter a stage in the summary. One that is passed again, after a rollback, counts once."""
        stages = self.summary["stages"]
        if not cached:
            self.folder.unfinish()
        if not cached or all((s["name"], s["digest"]) != (stage, artifact.digest) for s in stages):
            entry = {"name": stage, "digest": artifact.digest, "cached": cached}
            stages.append(entry | {"seconds": round(seconds, 3)})
        if not cached:
            self._made.add(artifact.digest)
        elif artifact.digest not in self._made:
            self._cached_seconds[artifact.digest] = artifact.info["seconds"]
        self.track(artifact)

    def track(self, artifact: Artifact) -> None:
        """With all that it was made from, whichever run made that."""
        pending = [artifact]
        while pending:
            if (found := pending.pop()).digest not in self.artifacts:
                self.artifacts[found.digest] = found
                self.tracker.log_artifact(found, self.store.path(found))
                unknown = (digest for digest in found.sources if digest not in self.artifacts)
                pending += filter(None, map(self.store.find, unknown))

    def track_scores(self, prefix: str, scores: dict[str, Any]) -> None:
        point = {
            f"{prefix}/{name}/{part}": value
            for name, score in scores.items()
            if score is not None
            for part, value in zip(_PARTS, (score["mean"], *score["ci95"]), strict=True)
        }
        self.tracker.log_results(point)
        if measured := next(filter(None, scores.values()), None):
            self.tracker.name_metric(measured["metric"])

    def conclude(self, *results: Artifact) -> None:
        """Each digest covers its parents', so this one covers all that led to the results."""
        self._results += [artifact.digest for artifact in results]
        self.summary["lineage"] = json_digest(self._results)

    def seconds_spent(self) -> float:
        """Including the time that its cached stages once took."""
        return time.monotonic() - self._began + sum(self._cached_seconds.values())

    def forget_cached_seconds(self) -> None:
        """For a walk that starts again, and may not pass the same stages."""
        self._cached_seconds.clear()

    def _begin(self) -> None:
        self.store.clear_scratch()
        with self.store.lock:  # A prune must not look for links while they move.
            if earlier := self.folder.make_way(self.identity):
                log.warning("the earlier run of this name is kept as %s", earlier.name)
        config = self.config.model_dump(mode="json", exclude={"home", "run"})
        record_id = self.folder.begin(self.identity, config)
        self.tracker = mlflow_of(self.config.home).open(record_id, self.folder.name, config)
        self.summary["mlflow_run_id"] = self.tracker.run_id

    def _fail(self, status: str, reason: str, mlflow_status: str) -> None:
        """Best effort: on a full disk, the next command corrects the records."""
        self.summary |= {"status": status, "stop_reason": reason}
        repeat = self.folder.complete  # A repeat that did no new work leaves the result standing.
        with suppress(Exception):
            self.folder.end(None if repeat else self.summary, complete=False)
        if not repeat:
            write_report(self)
        with suppress(Exception):
            summary = self.folder.summary() if repeat else None
            self.tracker.finish(summary or self.summary, "FINISHED" if repeat else mlflow_status)
