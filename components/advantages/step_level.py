"""GiGPO: GRPO, plus a comparison of the turns that began in the same state."""

from typing import Annotated, Literal

import polars as pl
from pydantic import Field, NonNegativeFloat

from components.advantages.episode_level import Fnorm, checked, grpo, normalized
from components.advantages.turns import EPISODE, require_columns, rewards

AnchorScope = Literal["batch", "group"]


@checked
def gigpo(
    turns: pl.DataFrame,
    omega: NonNegativeFloat = 1.0,  # The weight of the comparison among turns with the same state.
    # The discount of later rewards in that comparison.
    gamma: Annotated[float, Field(ge=0, le=1)] = 1.0,
    fnorm: Fnorm = "none",  # The divisor of both comparisons: the std, or 1 for `none`.
    epsilon: NonNegativeFloat = 1e-6,  # It is added to the divisor.
    # Turns are compared across the whole batch, or within their group.
    anchor_scope: AnchorScope = "batch",
) -> pl.DataFrame:
    """Gives each turn the advantage A_episode + omega * A_step."""
    terms = _terms(turns, gamma, fnorm, epsilon, anchor_scope)
    return turns.with_columns(advantage=terms["episode_term"] + omega * terms["step_term"])


def gigpo_metrics(
    turns: pl.DataFrame,
    omega: float,
    gamma: float,
    fnorm: Fnorm,
    epsilon: float,
    anchor_scope: AnchorScope,
) -> dict[str, float]:
    terms = _terms(turns, gamma, fnorm, epsilon, anchor_scope)
    sizes = terms.drop_nulls("state").group_by(_anchor(anchor_scope)).len()["len"]
    shared = float((sizes > 1).sum())
    return {
        "gigpo/anchor_groups": len(sizes),
        "gigpo/shared_anchor_groups": shared,
        "gigpo/shared_anchor_share": shared / max(len(sizes), 1),
        "gigpo/mean_abs_episode_advantage": terms.select(
            pl.col("episode_term").abs().mean()
        ).item(),
        "gigpo/mean_abs_step_advantage": terms.select(pl.col("step_term").abs().mean()).item(),
    }


# An estimator's `metrics`, if it has any, take the same arguments and are logged at each step.
gigpo.metrics = gigpo_metrics  # type: ignore[attr-defined]


def _terms(
    turns: pl.DataFrame, gamma: float, fnorm: Fnorm, epsilon: float, scope: AnchorScope
) -> pl.DataFrame:
    require_columns(turns, *EPISODE, "turn", "reward", "state")
    step_term = normalized(pl.col("to_go"), fnorm, epsilon).over(_anchor(scope))
    return (
        grpo(turns, fnorm, epsilon)
        .select("group", "state", episode_term="advantage", to_go=_returns_to_go(turns, gamma))
        .with_columns(step_term=pl.when(pl.col("state").is_null()).then(0.0).otherwise(step_term))
    )


def _anchor(scope: AnchorScope) -> list[str]:
    return ["state"] if scope == "batch" else ["group", "state"]


def _returns_to_go(turns: pl.DataFrame, gamma: float) -> pl.Series:
    returns = [0.0] * len(turns)
    later: dict[tuple[object, object], float] = {}
    rows = turns.select(*EPISODE, "turn", rewards(turns)).with_row_index()
    for row, group, episode, _, reward in rows.sort("turn", descending=True).iter_rows():
        returns[row] = later[group, episode] = reward + gamma * later.get((group, episode), 0.0)
    return pl.Series(returns, dtype=pl.Float64)
