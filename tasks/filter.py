"""Choosing what to train on: the groups of a training step, or the rows of a table of logs."""

from dataclasses import replace

import polars as pl

from components.advantages.turns import turn_table
from components.common.settings import Settings
from components.common.targets import Section, build
from components.filters.groups import without_ties
from components.filters.logs import LogFilters, funnel, reasons_to_drop
from components.learning.examples import minibatches
from components.logs.table import LOGS
from components.types import Aggregation, Artifact, Batch
from tasks.judge import SCORES
from tasks.read import write_parquet
from tasks.runtime.run import current_run
from tasks.runtime.stage import stage, step_task

VERDICTS = "verdicts.parquet"


class CreditSettings(Settings):
    """How one role's episodes are turned into weighted examples."""

    judge: Section
    advantage: Section
    filter: Section
    aggregation: Aggregation
    minibatch_episodes: int | None
    drops_ties: bool = False  # Set if other groups were played in their place.


@step_task(retry=False)
def filter(judged: Batch, settings: CreditSettings, seed: int) -> Batch:
    """Gives each turn its advantage, and makes examples of the groups that the filter keeps."""
    episodes, metrics, turns = judged.episodes, dict(judged.metrics), turn_table(judged.episodes)
    if turns.is_empty():  # Every episode was set aside.
        return judged
    # Advantages come first, because GiGPO compares turns across groups, dropped ones included.
    estimator = build(settings.advantage)
    if own_metrics := getattr(estimator.func, "metrics", None):
        metrics |= own_metrics(turns, **estimator.keywords)
    turns = estimator(turns)
    kept = build(settings.filter)(without_ties(turns) if settings.drops_ties else turns)
    metrics["filter/kept_share"] = kept["group"].n_unique() / metrics["rollout/groups"]
    last_turns = [episode.turns[-1] for episode in episodes if episode.turns[-1].prompt_ids]
    return replace(
        judged,
        minibatches=minibatches(
            episodes, kept, settings.aggregation, settings.minibatch_episodes, seed
        ),
        problems=[episode.problem for episode in episodes],
        sequences=[turn.prompt_ids + turn.completion.ids for turn in last_turns],
        metrics=metrics,
    )


@stage("filter", title="filter the logs")
def filter_logs(
    logs: Artifact,
    judged: Artifact,
    rules: LogFilters | None,
    has_judge: bool,
    withheld: list[str],
    seed: int,
) -> Artifact:
    """Gives each log the reason to drop it, if any. `withheld` lists the evaluation's problems."""
    store = current_run().store
    scores = pl.read_parquet(store.path(judged) / SCORES, columns=["score"]).to_series()
    reasons = pl.repeat(None, len(scores), dtype=pl.String, eager=True)
    if rules:
        table = pl.scan_parquet(store.path(logs) / LOGS)
        reasons = reasons_to_drop(table, scores, rules, has_judge, withheld, seed)
    info = {"kept": reasons.null_count(), "dropped": funnel(reasons)}
    verdicts = reasons.to_frame("reason")
    return store.put("filtered", [judged], lambda to: write_parquet(verdicts, to / VERDICTS), info)
