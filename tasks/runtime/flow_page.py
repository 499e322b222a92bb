"""What a run's page in Prefect shows beside its graph: log, progress, scores and report."""

import logging
import re
from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from typing import Any, cast
from uuid import UUID

from prefect import get_client, get_run_logger
from prefect.artifacts import (
    create_link_artifact,
    create_progress_artifact,
    create_table_artifact,
    update_progress_artifact,
)
from prefect.client.schemas.actions import ArtifactUpdate

from components.report import figure, score_rows, verdict

_PAGE = 200  # The most that Prefect's API returns at once.
_LOCAL_MLFLOW = re.compile(r"http://127\.0\.0\.1:\d+(?=/#/experiments/)")


def page_log() -> Callable[[int, str], None]:
    """Returns a function that adds a message of a level to the flow run's log, from any thread."""
    logger, context = cast(Any, get_run_logger()).getChild("rollforge"), copy_context()
    logger.setLevel(logging.INFO)  # Prefect's own messages stay at WARNING.
    return lambda level, message: context.copy().run(logger.log, level, "%s", message)


class ProgressArtifact:
    def __init__(self) -> None:
        self._id: UUID | None = None
        self._shown: tuple[float, str] | None = None

    def show(self, percent: float, status: str) -> None:
        if self._id is None:
            self._id = cast(UUID, create_progress_artifact(percent, description=status))
        elif (percent, status) != self._shown:
            update_progress_artifact(self._id, percent, status)
        self._shown = percent, status


def show_scores(summary: dict[str, Any]) -> None:
    rows = [
        {
            "policy": label,
            "score": figure(score["metric"], score["mean"]),
            "95% interval": " to ".join(figure(score["metric"], end) for end in score["ci95"]),
            "problems": score["n"],
        }
        for label, score in score_rows(summary).items()
    ]
    if rows:
        create_table_artifact(rows, description=verdict(summary))


def link_report(name: str, url: str) -> None:
    create_link_artifact(url, "report.html", description=f"The report of {name}")


def relink_reports(mlflow_url: str, only: Any = None) -> None:
    """Points the links of earlier runs at MLflow's present port. `only` is a `FlowRunFilter`."""
    with get_client(sync_client=True) as client:
        for link in all_pages(partial(client.read_artifacts, flow_run_filter=only)):
            text = link.data if isinstance(link.data, str) else ""
            if (moved := _LOCAL_MLFLOW.sub(mlflow_url, text)) != text:
                client.update_artifact(link.id, ArtifactUpdate(data=moved))


def all_pages(read: Callable[..., list[Any]]) -> list[Any]:
    """All the results of one of the Prefect client's `read_` methods."""
    found = page = read(limit=_PAGE)
    while len(page) == _PAGE:
        found = [*found, *(page := read(limit=_PAGE, offset=len(found)))]
    return found
