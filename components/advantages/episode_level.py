"""Estimators that give every turn of an episode the same advantage."""

from typing import Literal

import polars as pl
from pydantic import ConfigDict, NonNegativeFloat, validate_call

from components.advantages.turns import EPISODE, all_equal, episode_returns

Fnorm = Literal["std", "none"]

checked = validate_call(config=ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False))


@checked
def grpo(
    turns: pl.DataFrame,
    fnorm: Fnorm = "std",  # The divisor: the group's std, or 1 for `none`.
    epsilon: NonNegativeFloat = 1e-6,  # It is added to the divisor.
) -> pl.DataFrame:
    """Gives each episode its return minus its group's mean, by default divided by the std."""
    return copy_to_turns(turns, normalized(pl.col("return"), fnorm, epsilon))


@checked
def rloo(turns: pl.DataFrame) -> pl.DataFrame:
    """Gives each episode its return minus the mean return of the others in its group."""
    centred = normalized(pl.col("return"), "none", 0.0)
    return copy_to_turns(turns, centred * pl.len() / pl.max_horizontal(pl.len() - 1, 1))


def no_advantage(turns: pl.DataFrame) -> pl.DataFrame:
    return turns.with_columns(advantage=0.0)


def normalized(values: pl.Expr, fnorm: Fnorm, epsilon: float) -> pl.Expr:
    """Computes (x - mean) / (std or 1, + epsilon). It is exactly 0 if all values are equal."""
    scale = values.std() if fnorm == "std" else pl.lit(1.0)
    return (
        pl.when(all_equal(values)).then(0.0).otherwise((values - values.mean()) / (scale + epsilon))
    )


def copy_to_turns(turns: pl.DataFrame, advantage: pl.Expr) -> pl.DataFrame:
    episodes = episode_returns(turns).with_columns(advantage=advantage.over("group"))
    by_turn = turns.select(EPISODE).join(episodes, on=EPISODE, how="left", maintain_order="left")
    return turns.with_columns(by_turn["advantage"])
