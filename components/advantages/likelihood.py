"""MaxRL (Tajwar et al., 2026), which maximises the log of the pass rate and not the rate itself."""

from typing import Literal

import polars as pl
from pydantic import NonNegativeFloat

from components.advantages.episode_level import Fnorm, checked, copy_to_turns, grpo, normalized


@checked
def maxrl(
    turns: pl.DataFrame,
    # The divisor. Any other than the group's mean gives GRPO.
    fnorm: Literal["mean"] | Fnorm = "mean",
    epsilon: NonNegativeFloat = 1e-6,  # It is added to the divisor.
) -> pl.DataFrame:
    """Gives each episode (return - mean) / mean, so a rare success counts for much.

    The paper's rewards are 0 or 1. A group with a negative return is first raised to start at 0.
    The divisor is all that differs from GRPO, so any other `fnorm` gives GRPO.
    """
    if fnorm != "mean":
        return grpo(turns, fnorm, epsilon)
    returns = pl.col("return")
    mean = returns.mean() - returns.min().clip(upper_bound=0)
    centred = normalized(returns, "none", 0.0)
    advantage = pl.when(centred == 0).then(0.0).otherwise(centred / (mean + epsilon))
    return copy_to_turns(turns, advantage)
