"""A finished run's episodes as a table, for the Python API."""

from pathlib import Path
from typing import Any

import polars as pl

from components.common.errors import RollforgeError
from components.logs.export import KEPT
from tasks.runtime.folders import RunFolder


def episodes_of(folder: RunFolder, summary: dict[str, Any]) -> pl.DataFrame:
    for path in _episode_files(folder, summary):
        if path.exists():
            rewards = pl.col("turns").list.eval(pl.element().struct.field("reward"))
            return pl.read_parquet(path).with_columns(reward=rewards.list.sum())
    if (folder.path / KEPT).exists():
        return pl.read_parquet(folder.path / KEPT)
    raise RollforgeError(f"{folder.path}: this run has no episodes")


def _episode_files(folder: RunFolder, summary: dict[str, Any]) -> list[Path]:
    """The files that may hold them, the most telling first."""
    outcomes = summary.get("outcomes", {})
    evaluations = [s["digest"] for s in summary.get("stages", ()) if s["name"] == "evaluation"]
    chosen = [outcomes["held_out"], outcomes["proxy"]] if outcomes else evaluations[::-1]
    places = [f"scores/{digest}" for digest in chosen if digest]
    steps = (checkpoint.info.get("episodes") for checkpoint in reversed(folder.checkpoints()))
    places += [f"episodes/{sample['digest']}" for sample in steps if sample]
    return [folder.home / "store" / place / "episodes.parquet" for place in places]
