"""A run's `report.html`, from what it has tracked, with a link from Prefect and from MLflow."""

import json
import logging
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

import polars as pl

from components.advantages.turns import turn_table
from components.common.targets import build
from components.io.episodes import read_episodes
from components.logs import export
from components.logs.table import FIELDS, batches, trajectories
from components.report import Report, shown_episode
from components.types import Artifact, Episode

if TYPE_CHECKING:
    from tasks.runtime.run import Run

log = logging.getLogger(__name__)

NAME = "report.html"

_SHOWN = 12  # Episodes from each source.
_OF_A_GROUP = 4


def write_report(run: "Run[Any]") -> None:
    """It can be made again from the cache, so a fault here never costs a run its result."""
    from prefect.artifacts import create_link_artifact

    try:
        episodes = [*_scored(run), *_trained_on(run), *_logs(run)]
        lineage = list(run.artifacts.values())
        report = Report(run.folder.name, run.summary, run.tracker.curves(), lineage, episodes)
        (partial := run.folder.path / f".{NAME}").write_bytes(
            report.html().encode(errors="replace")
        )
        path = partial.replace(run.folder.path / NAME)
        create_link_artifact(run.tracker.log_file(path), NAME, description="The run's report")
    except Exception as error:
        log.warning("the report was not written: %s: %s", type(error).__name__, error)


def _last_episodes(run: "Run[Any]", artifacts: list[Artifact]) -> list[Episode]:
    paths = [run.store.path(artifact) / "episodes.parquet" for artifact in artifacts]
    return next((read_episodes(path) for path in reversed(paths) if path.exists()), [])


def _scored(run: "Run[Any]") -> Iterator[dict[str, Any]]:
    """The first problems of the bank, and not the best."""
    outcomes = run.summary.get("outcomes", {})
    split = "held_out" if outcomes.get("held_out") else "proxy"
    scores = [a for a in run.artifacts.values() if a.kind == "scores"]
    scores = [a for a in scores if a.digest == outcomes[split]] if outcomes else scores
    name = split.replace("_", "-") if outcomes else "evaluation"
    for at, episode in enumerate(_last_episodes(run, scores)[:_SHOWN], start=1):
        yield shown_episode(f"{name} {at}: {_result(episode)}", episode)


def _trained_on(run: "Run[Any]") -> Iterator[dict[str, Any]]:
    episodes = _last_episodes(run, [a for a in run.artifacts.values() if a.kind == "episodes"])
    if not (episodes and (section := getattr(run.config, "advantage", None))):
        return
    turns = build(section)(turn_table(episodes))
    kept = set(build(run.config.filter)(turns)["group"])
    # A few of each group, and those that were trained on first.
    order = sorted(
        enumerate(episodes), key=lambda e: (e[1].index >= _OF_A_GROUP, e[1].group not in kept)
    )
    for at, episode in order[:_SHOWN]:
        advantages = turns.filter(pl.col("episode") == at)["advantage"].to_list()
        group = f"group {episode.group + 1}{'' if episode.group in kept else ' (filtered out)'}"
        title = f"last step, {group}, episode {episode.index + 1}: {_result(episode)}"
        yield shown_episode(title, episode, advantages)


def _logs(run: "Run[Any]") -> Iterator[dict[str, Any]]:
    for kind, name, extra in (("kept", export.KEPT, []), ("dropped", export.DROPPED, ["reason"])):
        if "counts" not in run.summary or not (path := run.folder.path / name).exists():
            continue
        some = (batch.head(_SHOWN) for batch in batches(path, [*FIELDS, *extra]) if len(batch))
        for batch in islice(some, 1):
            for at, (row, found) in enumerate(
                zip(batch.to_dicts(), trajectories(batch), strict=True)
            ):
                episode = found.episode()
                episode.scores.update(json.loads(row["scores"] or "{}"))
                why = f" as {row['reason']}" if extra else ""
                yield shown_episode(f"log {at + 1} {kind}{why}", episode)


def _result(episode: Episode) -> str:
    return "solved" if episode.success else "not solved"
