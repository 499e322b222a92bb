"""Gathers what a run's `report.html` shows."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from components.advantages.turns import turn_table
from components.common.targets import build
from components.io.episodes import read_episodes
from components.io.store import Store
from components.logs import export
from components.logs.table import FIELDS, batches, trajectories
from components.report.page import Report, shown_episode
from components.types import Artifact, Episode
from tasks.config.stored import last_phase
from tasks.runtime.folders import RunFolder
from tasks.runtime.tracker import Tracker

NAME = "report.html"

_SHOWN = 12  # Episodes from each source.
_SHOWN_OF_A_GROUP = 4

Shown = Iterator[dict[str, Any]]


def write_report(
    folder: RunFolder,
    config: dict[str, Any],
    summary: dict[str, Any],
    artifacts: list[Artifact],
    tracker: Tracker,
) -> Path:
    store = Store(folder.home / "store")
    episodes = [
        *_scored(store, summary, artifacts),
        *_trained_on(store, last_phase(config), artifacts),
        *(_logs(folder) if "counts" in summary else ()),
    ]
    examples = _examples(summary, artifacts)
    report = Report(folder.name, summary, tracker.curves(), artifacts, episodes, examples)
    (partial := folder.path / f".{NAME}").write_bytes(report.html().encode(errors="replace"))
    return partial.replace(folder.path / NAME)


def _examples(summary: dict[str, Any], artifacts: list[Artifact]) -> list[dict[str, Any]]:
    """The last examples that this run made. Its lineage may also hold those of earlier runs."""
    made = [stage["digest"] for stage in summary["stages"] if stage["name"] == "examples"]
    return next((a.info.get("preview", []) for a in artifacts if a.digest in made[-1:]), [])


def _last_episodes(store: Store, artifacts: list[Artifact]) -> list[Episode]:
    """The episodes in the last of `artifacts` that has any. Of a team's, the first role's."""
    paths = [store.path(artifact) / "episodes.parquet" for artifact in artifacts]
    episodes = next((read_episodes(path) for path in reversed(paths) if path.exists()), [])
    return [episode for episode in episodes if episode.role == episodes[0].role]


def _scored(store: Store, summary: dict[str, Any], artifacts: list[Artifact]) -> Shown:
    """The bank's first problems, so that the choice does not flatter the model."""
    outcomes = summary.get("outcomes", {})
    split = "held_out" if outcomes.get("held_out") else "proxy"
    scores = [artifact for artifact in artifacts if artifact.kind == "scores"]
    scores = [a for a in scores if a.digest == outcomes[split]] if outcomes else scores
    name = split.replace("_", "-") if outcomes else "evaluation"
    for at, episode in enumerate(_last_episodes(store, scores)[:_SHOWN], start=1):
        yield shown_episode(f"{name} {at}: {_result(episode)}", episode)


def _trained_on(store: Store, phase: dict[str, Any], artifacts: list[Artifact]) -> Shown:
    """A few episodes from each group of the last step, those that were trained on first."""
    episodes = _last_episodes(store, [a for a in artifacts if a.kind == "episodes"])
    if not (episodes and "advantage" in phase):
        return
    turns = build(phase["advantage"])(turn_table(episodes))
    kept = set(build(phase["filter"])(turns)["group"])
    order = sorted(
        enumerate(episodes), key=lambda e: (e[1].index >= _SHOWN_OF_A_GROUP, e[1].group not in kept)
    )
    for at, episode in order[:_SHOWN]:
        advantages = turns.filter(pl.col("episode") == at)["advantage"].to_list()
        group = f"group {episode.group + 1}{'' if episode.group in kept else ' (filtered out)'}"
        title = f"last step, {group}, episode {episode.index + 1}: {_result(episode)}"
        yield shown_episode(title, episode, advantages)


def _logs(folder: RunFolder) -> Shown:
    for kind, name, extra in (("kept", export.KEPT, []), ("dropped", export.DROPPED, ["reason"])):
        if not (path := folder.path / name).exists():
            continue
        some = (batch.head(_SHOWN) for batch in batches(path, [*FIELDS, *extra]) if len(batch))
        for batch in islice(some, 1):
            rows = zip(batch.to_dicts(), trajectories(batch), strict=True)
            for at, (row, found) in enumerate(rows, start=1):
                episode = found.episode()
                episode.scores.update(json.loads(row["scores"] or "{}"))
                why = f" as {row['reason']}" if extra else ""
                yield shown_episode(f"log {at} {kind}{why}", episode)


def _result(episode: Episode) -> str:
    return "set aside" if episode.is_set_aside else "solved" if episode.success else "not solved"
