"""The table of turns that advantage estimators and filters work on."""

from collections.abc import Sequence

import polars as pl

from components.common.errors import RollforgeError
from components.types import Episode

EPISODE = ["group", "episode"]  # Episode ids need only be unique within their group.

# Equal rewards, summed in another order, differ by far less than this share of their size.
_ROUNDING = 1e-12


def turn_table(episodes: Sequence[Episode]) -> pl.DataFrame:
    """Builds a row for each turn. The `episode` column is an index into `episodes`.

    An episode's return is the judge's `reward` score, so the difference from the env's return is
    added to the last turn. An episode whose judge failed is left out, not counted as 0.
    """
    rows = []
    for number, episode in enumerate(episodes):
        judged = episode.scores.get("reward", episode.env_return)
        if judged is None:
            continue
        bonus, last = judged - episode.env_return, len(episode.turns) - 1
        for at, turn in enumerate(episode.turns):
            reward = turn.reward + bonus if at == last else turn.reward
            rows.append((episode.group, number, at, reward, turn.state))
    schema = {
        "group": pl.Int64,
        "episode": pl.Int64,
        "turn": pl.Int64,
        "reward": pl.Float64,
        "state": pl.String,
    }
    return pl.DataFrame(rows, schema=schema, orient="row")


def episode_returns(turns: pl.DataFrame) -> pl.DataFrame:
    """Sums the rewards into one row per episode, so long episodes weigh no more than short ones."""
    require_columns(turns, *EPISODE, "reward")
    reward = rewards(turns)
    bad = turns.with_row_index("_row").filter(~reward.is_finite().fill_null(False))
    if not bad.is_empty():
        raise RollforgeError(f"turns, row {bad['_row'][0]}: the reward is {bad['reward'][0]}")
    return turns.group_by(EPISODE, maintain_order=True).agg(reward.sum().alias("return"))


def rewards(turns: pl.DataFrame) -> pl.Expr:
    """Casts rewards to float64. A float32 goes through text, so that 11 - 0.1 still equals 10.9."""
    reward = pl.col("reward")
    return (reward.cast(pl.String) if turns.schema["reward"] == pl.Float32 else reward).cast(
        pl.Float64
    )


def require_columns(turns: pl.DataFrame, *names: str) -> None:
    """Raises if a column is missing, or if one other than `state` and `reward` holds a null."""
    for name in names:
        if name not in turns.columns:
            raise RollforgeError(f"turns has no column {name!r}; it has {turns.columns}")
        if name not in ("state", "reward") and turns[name].has_nulls():
            raise RollforgeError(f"turns: column {name!r} holds a null")


def all_equal(values: pl.Expr) -> pl.Expr:
    return values.max() - values.min() <= _ROUNDING * (1 + values.abs().max())
