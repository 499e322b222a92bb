"""What a step's episodes say about the policy."""

from collections.abc import Sequence
from statistics import fmean

import polars as pl

from components.episode import Episode
from components.turns import episode_returns


def rollout_metrics(episodes: Sequence[Episode], table: pl.DataFrame) -> dict[str, float]:
    turns = [turn for episode in episodes for turn in episode.turns]
    drawn = [turn.completion.logprobs[at] for turn in turns for at in turn.completion.drawn()]
    returns = episode_returns(table)
    stds = returns.group_by("group", maintain_order=True).agg(pl.col("return").std())["return"]
    return {
        "rollout/solve_rate": fmean(episode.success for episode in episodes),
        "rollout/return": fmean(returns["return"]),
        "rollout/reward_std": fmean(stds.fill_null(0.0)),
        "rollout/valid_share": fmean(turn.valid for turn in turns),
        # An unbiased estimate that any sampler can give, even for a batch that is not trained on.
        "rollout/entropy": -fmean(drawn) if drawn else 0.0,
        "rollout/turns": len(turns) / len(episodes),
        "rollout/truncated_share": fmean(t.completion.finish_reason == "length" for t in turns),
        "tokens/rollout_raw": sum(len(t.prompt_ids) + len(t.completion.ids) for t in turns),
    }
