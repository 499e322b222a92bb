"""RAGEN's group filter: train on the problems whose episodes disagree the most."""

import math
from typing import Annotated, Literal

import numpy as np
import polars as pl
from pydantic import ConfigDict, Field, validate_call

from components.advantages.turns import EPISODE, all_equal, episode_returns, require_columns

Strategy = Literal["top_p", "top_k", "min_p"]


def keep_all(turns: pl.DataFrame) -> pl.DataFrame:
    return turns


def without_ties(turns: pl.DataFrame) -> pl.DataFrame:
    """Drops the groups whose episodes all have the same return, and so teach nothing."""
    varied = episode_returns(turns).filter(~all_equal(pl.col("return")).over("group"))
    return turns.join(varied, on="group", how="semi", maintain_order="left")


@validate_call(config=ConfigDict(arbitrary_types_allowed=True))
def select_groups(
    turns: pl.DataFrame,
    # `top_p` keeps the fewest groups whose softmax mass reaches `value`. `top_k` keeps that share
    # of the groups. `min_p` keeps those that score at least `value` times the best.
    strategy: Strategy = "top_p",
    value: Annotated[float, Field(ge=0, le=1)] = 0.9,  # The threshold of the strategy.
    # Groups are ranked by the std or the mean of their returns.
    metric: Literal["reward_std", "reward_mean"] = "reward_std",
    include_zero: bool = True,  # If false, groups that score 0 are dropped first.
    # If false, turns in states that only a group's worse episodes reached are dropped.
    include_dead_ends: bool = True,
) -> pl.DataFrame:
    """Ranks groups by `metric` of their returns, and keeps the best. Ties keep their order.

    `top_p` keeps the fewest groups whose softmax mass reaches `value`. `top_k` keeps the share
    `value` of all groups. `min_p` keeps those that score at least `value` times the best.
    """
    returns = pl.col("return")
    spread = pl.when(all_equal(returns)).then(0.0).otherwise(returns.std())
    score = (spread if metric == "reward_std" else returns.mean()).round(12)
    groups = episode_returns(turns).group_by("group", maintain_order=True).agg(score=score)
    ranked = groups.filter(include_zero | (pl.col("score") != 0)).sort(
        "score", descending=True, maintain_order=True
    )
    if ranked.is_empty():
        return turns.clear()
    kept = ranked.head(_how_many(ranked["score"].to_numpy(), strategy, value, len(groups)))
    turns = turns.join(kept, on="group", how="semi", maintain_order="left")
    return turns if include_dead_ends else _without_dead_ends(turns)


def _without_dead_ends(turns: pl.DataFrame) -> pl.DataFrame:
    """Drops the turns in states that only episodes below their group's mean passed through.

    Nothing was tried there that did better, so they show no move to prefer. In a game that can be
    lost for good, they are most of the distinct tokens.
    """
    require_columns(turns, "state")
    returns = pl.col("return")
    better = episode_returns(turns).filter((returns >= returns.mean() - 1e-9).over("group"))
    passed = turns.join(better, on=EPISODE, how="semi").select("group", "state", is_live=True)
    marked = turns.join(passed.unique(), on=["group", "state"], how="left", maintain_order="left")
    return turns.filter(marked["is_live"].fill_null(False) | turns["state"].is_null())


def _how_many(scores: np.ndarray, strategy: Strategy, value: float, groups: int) -> int:
    if strategy == "top_k":
        return max(1, math.floor(value * groups + 1e-9))
    if strategy == "min_p":  # The best always stays, even if it is negative.
        return max(1, int((scores >= value * scores[0]).sum()))
    if value == 1:
        return len(scores)
    mass = np.exp(scores - scores[0]).cumsum()
    return int((mass < (value - 1e-12) * mass[-1]).sum()) + 1
