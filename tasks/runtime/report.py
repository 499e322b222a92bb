"""Writes a run's `report.html`."""

from pathlib import Path
from typing import Any

from components.io.store import Store
from components.report.page import Report
from components.types import Artifact
from tasks.config.stored import last_phase
from tasks.runtime.folders import RunFolder
from tasks.runtime.report_episodes import StoredEpisodes, logs_of
from tasks.runtime.tracker import Tracker

NAME = "report.html"


def write_report(
    folder: RunFolder,
    config: dict[str, Any],
    summary: dict[str, Any],
    artifacts: list[Artifact],
    tracker: Tracker,
) -> Path:
    stored = StoredEpisodes(Store(folder.home / "store"), last_phase(config), summary, artifacts)
    episodes = [*stored.scored(), *stored.trained_on(), *logs_of(folder, summary)]
    examples = _examples(summary, artifacts)
    curves = tracker.curves()
    report = Report(folder.name, summary, curves, artifacts, episodes, examples, stored.legend())
    (partial := folder.path / f".{NAME}").write_bytes(report.html().encode(errors="replace"))
    return partial.replace(folder.path / NAME)


def _examples(summary: dict[str, Any], artifacts: list[Artifact]) -> list[dict[str, Any]]:
    """The last examples that this run made. Its lineage may also hold those of earlier runs."""
    made = [stage["digest"] for stage in summary["stages"] if stage["name"] == "examples"]
    return next((a.info.get("preview", []) for a in artifacts if a.digest in made[-1:]), [])
