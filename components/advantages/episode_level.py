"""Estimators that give every turn of an episode the same advantage."""

from typing import Literal

import polars as pl
from pydantic import ConfigDict, NonNegativeFloat, validate_call

from components.advantages.turns import EPISODE, all_equal, episode_returns

Fnorm = Literal["std", "none"]

checked = validate_call(config=ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False))


@checked
def grpo(
    turns: pl.DataFrame, fnorm: Fnorm = "std", epsilon: NonNegativeFloat = 1e-6
) -> pl.DataFrame:
    """Each episode's return, compared with its group's."""
    return _spread(turns, compared(pl.col("return"), fnorm, epsilon))


@checked
def rloo(turns: pl.DataFrame) -> pl.DataFrame:
    """Each episode's return, less the mean of the others in its group."""
    centred = compared(pl.col("return"), "none", 0.0)
    return _spread(turns, centred * pl.len() / pl.max_horizontal(pl.len() - 1, 1))


def compared(values: pl.Expr, fnorm: Fnorm, epsilon: float) -> pl.Expr:
    """(x - mean) / (F + epsilon). Exactly 0 for a lone value, or equal ones."""
    scale = values.std() if fnorm == "std" else pl.lit(1.0)
    return (
        pl.when(all_equal(values)).then(0.0).otherwise((values - values.mean()) / (scale + epsilon))
    )


def _spread(turns: pl.DataFrame, advantage: pl.Expr) -> pl.DataFrame:
    episodes = episode_returns(turns).with_columns(advantage=advantage.over("group"))
    by_turn = turns.select(EPISODE).join(episodes, on=EPISODE, how="left", maintain_order="left")
    return turns.with_columns(by_turn["advantage"])
