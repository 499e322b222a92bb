"""The rollout and judge metrics that are logged for each training step."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import polars as pl

from components.advantages.turns import episode_returns
from components.judges.audit import agreement, independent
from components.types import Episode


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
    }


def judge_metrics(episodes: Sequence[Episode]) -> dict[str, float]:
    """Returns each score's mean over the episodes that have it, and the judges' agreement."""
    scores = pl.DataFrame([episode.scores for episode in episodes], infer_schema_length=None)
    scores = scores.cast(pl.Float64)
    means: dict[str, Any] = {f"judge/{name}": scores[name].mean() for name in scores.columns}
    pairs = {
        f"agreement/{'-'.join(pair['judges'])}": pair["spearman"]
        for pair in agreement(independent(scores))
    }
    failed = {"judge/failed_share": fmean("reward" in e.failures for e in episodes)}
    return {name: value for name, value in (means | pairs | failed).items() if value is not None}
