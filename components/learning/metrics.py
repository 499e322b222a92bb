"""The rollout and judge metrics that are logged for each training step."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import polars as pl

from components.advantages.turns import episode_returns
from components.judges.audit import agreement, independent
from components.types import REWARD_PART, Episode

_MIN_EPISODES = 16  # Fewer would often correlate by chance.


def rollout_metrics(episodes: Sequence[Episode], table: pl.DataFrame) -> dict[str, float]:
    turns = [turn for episode in episodes for turn in episode.turns]
    drawn = [turn.completion.logprobs[at] for turn in turns for at in turn.completion.drawn()]
    returns = episode_returns(table)
    stds = returns.group_by("group", maintain_order=True).agg(pl.col("return").std())["return"]
    return {
        "rollout/episodes": len(episodes),
        "rollout/solve_rate": fmean(episode.success for episode in episodes),
        "rollout/return": fmean(returns["return"]),
        "rollout/reward_std": fmean(stds.fill_null(0.0)),
        "rollout/valid_share": fmean(turn.valid for turn in turns),
        # This estimate is unbiased, and needs only the sampler's log-probs.
        "rollout/entropy": -fmean(drawn) if drawn else 0.0,
        "rollout/turns": len(turns) / len(episodes),
        "rollout/truncated_share": fmean(t.completion.finish_reason == "length" for t in turns),
        "tokens/rollout_raw": sum(len(t.prompt_ids) + len(t.completion.ids) for t in turns),
    } | _length_correlation(episodes, returns)


def _length_correlation(episodes: Sequence[Episode], returns: pl.DataFrame) -> dict[str, float]:
    """The correlation, within groups, of the return with the mean length of free-text replies."""
    if len(returns) < _MIN_EPISODES or episodes[0].turns[0].completion.allowed:
        return {}
    lengths = [
        fmean(len(t.completion.ids) for t in episodes[at].turns) for at in returns["episode"]
    ]
    centred = returns.with_columns(length=pl.Series(lengths)).select(
        pl.col(name) - pl.col(name).mean().over("group") for name in ("return", "length")
    )
    correlation = centred.select(pl.corr("return", "length")).item()
    return {"rollout/length_correlation": correlation} if math.isfinite(correlation) else {}


def judge_metrics(episodes: Sequence[Episode]) -> dict[str, float]:
    """Returns each score's mean over the episodes that have it, and the judges' agreement."""
    scores = pl.DataFrame([episode.scores for episode in episodes], infer_schema_length=None)
    scores = scores.cast(pl.Float64)
    parts = [name for name in scores.columns if name.startswith(REWARD_PART)]
    means: dict[str, Any] = {name: scores[name].mean() for name in parts}
    scores = scores.drop(parts)
    means |= {f"judge/{name}": scores[name].mean() for name in scores.columns}
    pairs = {
        f"agreement/{'-'.join(pair['judges'])}": pair["spearman"]
        for pair in agreement(independent(scores))
    }
    failed = {"judge/failed_share": fmean("reward" in e.failures for e in episodes)}
    return {name: value for name, value in (means | pairs | failed).items() if value is not None}
