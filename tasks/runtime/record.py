"""What a run leaves behind, however it ends: its summary, its report and its MLflow run."""

import copy
import logging
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from components.agents.faults import TooManyFailures
from components.common.interrupt import Interrupted
from components.io.files import json_digest
from components.io.store import Store, rebased
from components.types import Artifact
from tasks.runtime.flow_page import link_report, show_scores
from tasks.runtime.folders import EMPTY_SUMMARY, RunFolder
from tasks.runtime.invocation import current_invocation
from tasks.runtime.report import write_report
from tasks.runtime.services import mlflow_of

log = logging.getLogger(__name__)


class Record:
    def __init__(
        self,
        home: Path,
        name: str,
        config: dict[str, Any],
        identity: dict[str, Any],
        store: Store,
        whole: str | None = None,
    ) -> None:
        """`whole` is the id of the run that this is a phase or a role of."""
        self._whole = whole
        self.folder = RunFolder.named(home, name)
        self.config, self.identity = (
            config,
            identity | {"config": json_digest(rebased(config, None))},
        )
        invocation = current_invocation()
        self.summary = copy.deepcopy(EMPTY_SUMMARY)
        self.summary |= {"command": invocation.command, "warnings": invocation.warnings}
        self._store = store
        self._artifacts: dict[str, Artifact] = {}  # By digest, in the order that they were met.
        self.results: list[Artifact] = []

    @contextmanager
    def opened(self) -> Iterator[None]:
        began = time.monotonic()
        self._begin()
        try:
            yield
        except Interrupted as stop:
            self._fail("stopped_early", str(stop), "KILLED")
            raise
        except BaseException as error:
            self._count_failures(error.failures if isinstance(error, TooManyFailures) else {})
            self._fail("failed", str(error) or type(error).__name__, "FAILED")
            raise
        self.summary["seconds"] = round(time.monotonic() - began, 1)
        self.summary["status"] = "stopped_early" if self.summary["stop_reason"] else "completed"
        try:
            self._write_report()
        except Exception as error:  # A rerun makes it again, so this never costs a run its result.
            log.warning("the report was not written: %s: %s", type(error).__name__, error)
        self.tracker.finish(self.summary, "FINISHED", worked=not self.folder.complete)
        self.folder.end(self.summary, complete=True)

    def add_stage(self, stage: str, artifact: Artifact, cached: bool, seconds: float) -> None:
        """A stage that is passed again from the cache, as after a rollback, is listed once."""
        stages = self.summary["stages"]
        if not cached:
            self.folder.unfinish()
        if not cached or all((s["name"], s["digest"]) != (stage, artifact.digest) for s in stages):
            entry = {"name": stage, "digest": artifact.digest, "cached": cached}
            stages.append(entry | {"seconds": round(seconds, 3)})
            self._count_failures(artifact.info.get("failures", {}))

    def _count_failures(self, failures: dict[str, int]) -> None:
        self.summary["failures"] = dict(Counter(self.summary["failures"]) + Counter(failures))

    def track(self, artifact: Artifact) -> None:
        """Logs an artifact's lineage: the artifact, and all that it was made from by any run."""
        pending = [artifact]
        while pending:
            if (found := pending.pop()).digest not in self._artifacts:
                self._artifacts[found.digest] = found
                self.tracker.log_artifact(found, self._store.path(found))
                unknown = (digest for digest in found.sources if digest not in self._artifacts)
                pending += filter(None, map(self._store.find, unknown))

    def track_scores(self, prefix: str, scores: dict[str, Any]) -> None:
        measured = {name: score for name, score in scores.items() if score is not None}
        for name, score in measured.items():
            low, high = score["ci95"]
            parts = {"mean": score["mean"], "ci95_low": low, "ci95_high": high}
            parts |= {f"parts/{k}": own["mean"] for k, own in score.get("parts", {}).items() if own}
            self.tracker.log_results({f"{prefix}/{name}/{k}": v for k, v in parts.items()})
        if measured:
            self.tracker.name_metric(next(iter(measured.values()))["metric"])

    def link(self, name: str, artifact: Artifact) -> None:
        """Links one of an artifact's files into the run's folder."""
        self.folder.link(name, self._store.path(artifact) / name)

    def add_results(self, *results: Artifact) -> None:
        """Each digest covers its parents', so `lineage` covers all that led to the results."""
        for artifact in results:
            self.track(artifact)
        self.results += results
        self.summary["lineage"] = json_digest([artifact.digest for artifact in self.results])

    def _begin(self) -> None:
        self._store.clear_scratch()
        with self._store.lock:  # A prune must not look for links while they move.
            if earlier := self.folder.make_way(self.identity):
                log.warning("the earlier run of this name is kept as %s", earlier.name)
        facts = {"command": self.summary["command"], "whole": self._whole}
        self.id = self.folder.begin(self.identity, self.config, **facts)
        self.tracker = mlflow_of(self.folder.home).open(self.id, self.folder.name, self.config)
        self.summary["mlflow_run_id"] = self.tracker.run_id

    def _fail(self, status: str, reason: str, mlflow_status: str) -> None:
        """This may fail too, as on a full disk. The next command then corrects the records."""
        self.summary |= {"status": status, "stop_reason": reason}
        repeat = self.folder.complete  # A repeat that did no new work leaves the result standing.
        with suppress(Exception):
            self.folder.end(None if repeat else self.summary, complete=False)
        if not repeat:
            with suppress(Exception):
                self._write_report()
        with suppress(Exception):
            summary = self.folder.summary() if repeat else None
            ending = "FINISHED" if repeat else mlflow_status
            self.tracker.finish(summary or self.summary, ending, worked=not repeat)

    def _write_report(self) -> None:
        artifacts = list(self._artifacts.values())
        path = write_report(self.folder, self.config, self.summary, artifacts, self.tracker)
        self.tracker.files.put(path)
        page = mlflow_of(self.folder.home).file_page(self.tracker.run_id, path.name)
        link_report(self.folder.name, page)
        show_scores(self.summary)
