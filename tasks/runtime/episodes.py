"""A run's most telling episodes, for the Python API and for `flows.runs`."""

from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from components.common.errors import RollforgeError
from components.io.episodes import read_episodes
from components.logs.export import KEPT
from components.logs.table import FIELDS, batches, trajectories
from components.types import Episode
from tasks.runtime.folders import RunFolder


def episodes_of(folder: RunFolder, summary: dict[str, Any]) -> pl.DataFrame:
    for path in _episode_files(folder, summary):
        if path.exists():
            rewards = pl.col("turns").list.eval(pl.element().struct.field("reward"))
            return pl.read_parquet(path).with_columns(reward=rewards.list.sum())
    if (folder.path / KEPT).exists():
        return pl.read_parquet(folder.path / KEPT)
    raise RollforgeError(f"{folder.path}: this run has no episodes")


def first_episodes(folder: RunFolder, summary: dict[str, Any], count: int) -> list[Episode]:
    """The first of those that `episodes_of` gives, so that the choice does not flatter."""
    for path in _episode_files(folder, summary):
        if path.exists():
            return read_episodes(path)[:count]
    kept = batches(folder.path / KEPT, FIELDS) if (folder.path / KEPT).exists() else ()
    logs = (log for batch in kept for log in trajectories(batch.head(count)))
    return [log.episode() for log in islice(logs, count)]


def _episode_files(folder: RunFolder, summary: dict[str, Any]) -> list[Path]:
    """The files that may hold them, the most telling first."""
    outcomes = summary.get("outcomes", {})
    evaluations = [s["digest"] for s in summary.get("stages", ()) if s["name"] == "evaluation"]
    chosen = [outcomes["held_out"], outcomes["proxy"]] if outcomes else evaluations[::-1]
    places = [f"scores/{digest}" for digest in chosen if digest]
    steps = (checkpoint.info.get("episodes") for checkpoint in reversed(folder.checkpoints()))
    places += [f"episodes/{sample['digest']}" for sample in steps if sample]
    return [folder.home / "store" / place / "episodes.parquet" for place in places]
