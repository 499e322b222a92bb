"""Logs one run's curves, scores, episodes and files to MLflow."""

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from components.types import Artifact, Episode
from tasks.runtime.episode_traces import best_and_worst, log_trace
from tasks.runtime.run_files import RunFiles

log = logging.getLogger(__name__)

_TRACE_SECONDS = 30  # At most one step in this long has its episodes traced.
_BACKLOG, _CATCH_UP_SECONDS = 16, 20

Points = Iterable[tuple[int, dict[str, float]]]


class Tracker:
    def __init__(self, client: Any, run: Any) -> None:
        """`run` is as it was found, before this command set it running."""
        self.client, self.run_id = client, run.info.run_id
        self.files = RunFiles(client, self.run_id)
        self._experiment = run.info.experiment_id
        self._finished_at = run.info.end_time if run.info.status == "FINISHED" else None
        # Metrics cannot be deleted, so a rerun must know which points are there already.
        self._logged = {
            (name, point.step): point.value
            for name in run.data.metrics
            for point in client.get_metric_history(self.run_id, name)
        }
        self._worker = ThreadPoolExecutor(1, "mlflow")
        self._pending: list[Future[None]] = []
        self._traced_at = -float("inf")

    def log_step(self, step: int, metrics: dict[str, float], episodes: Sequence[Episode]) -> None:
        """Returns at once, and never fails. `log_metrics` later adds any point that was missed."""
        self._in_background(self._log_new, [(step, metrics)])
        if episodes and time.monotonic() - self._traced_at >= _TRACE_SECONDS:
            self._traced_at = time.monotonic()
            place = self.client.tracking_uri, self._experiment, self.run_id
            for episode in best_and_worst(episodes):
                self._in_background(log_trace, *place, int(metrics["train/step"]), episode)

    def log_metrics(self, points: Points) -> None:
        self._catch_up()
        self._log_new(points)

    def log_results(self, results: dict[str, float]) -> None:
        """Logs each final result once, and again only if a rerun measured a different value."""
        self._catch_up()
        latest = self.client.get_run(self.run_id).data.metrics
        self._log_new(
            (sum(logged == name for logged, _ in self._logged), {name: value})
            for name, value in results.items()
            if latest.get(name) != value
        )

    def log_artifact(self, artifact: Artifact, path: Path) -> None:
        """Logs the artifact's digest, parents and path. Its files stay in the store."""
        record = artifact.model_dump() | {"parents": artifact.sources, "path": str(path)}
        self.files.put_json(f"lineage/{artifact.kind}-{artifact.digest}.json", record)

    def curves(self) -> dict[str, list[tuple[int, float]]]:
        """Returns the logged curves. Final results, which start at step 0, are left out."""
        self._catch_up()
        found: dict[str, list[tuple[int, float]]] = {}
        for (name, step), value in self._logged.items():
            if (name, 0) not in self._logged:
                found.setdefault(name, []).append((step, value))
        return found

    def name_metric(self, name: str) -> None:
        """Tags the run with what its first score measures, since score keys are generic."""
        if "rollforge.metric" not in self.client.get_run(self.run_id).data.tags:
            self.client.set_tag(self.run_id, "rollforge.metric", name)

    def set_parent(self, run_id: str) -> None:
        self.client.set_tag(self.run_id, "mlflow.parentRunId", run_id)

    def finish(self, summary: dict[str, Any], status: str, worked: bool) -> None:
        """A finished run that was only repeated from the cache keeps its duration."""
        self._catch_up()
        self._worker.shutdown(wait=False)
        self.files.put_json("summary.json", summary)
        for key in ("status", "stop_reason", "lineage", "model_path", "replay_of", "resumed_from"):
            value = summary.get(key)
            if key in summary:
                text = value["run"] if isinstance(value, dict) else value
                self.client.set_tag(self.run_id, f"rollforge.{key}", str(text or "")[:4000])
        self.client.set_terminated(self.run_id, status, None if worked else self._finished_at)

    def _log_new(self, points: Points) -> None:
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        new = [
            Metric(name, value, now, step)
            for step, metrics in points
            for name, value in metrics.items()
            if (name, step) not in self._logged
        ]
        self.client.log_batch(self.run_id, metrics=new)
        self._logged |= {(metric.key, metric.step): metric.value for metric in new}

    def _in_background(self, work: Callable[..., None], *arguments: Any) -> None:
        """A server that is slow or down is not given a queue that grows without end."""
        if sum(not future.done() for future in self._pending[-_BACKLOG:]) < _BACKLOG:
            self._pending.append(self._worker.submit(work, *arguments))

    def _catch_up(self) -> None:
        (done, late), self._pending = wait(self._pending, _CATCH_UP_SECONDS), []
        for future in late:
            future.cancel()
        if error := next(filter(None, (future.exception() for future in done)), None):
            log.warning("MLflow did not take a step's metrics or traces: %.200s", error)
