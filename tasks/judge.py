"""Scoring episodes with a judge: those of a training step, or a table of logs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from components.advantages.turns import turn_table
from components.common.errors import RollforgeError
from components.common.interrupt import Interrupt
from components.common.targets import Section, build, resolve
from components.judges import OutcomeJudge, judge_episodes
from components.judges import logs as log_judging
from components.judges.audit import agreement, independent
from components.learning.metrics import judge_metrics, rollout_metrics
from components.logs.table import LOGS
from components.types import Artifact, Batch, Group, JudgeContext, Scores
from tasks.read import write_parquet
from tasks.runtime.cluster import Cluster
from tasks.runtime.run import current_run
from tasks.runtime.stage import stage, step_task

SCORES = "scores.parquet"


@step_task(retry=True)
def judge(played: Batch, role: str, section: Section) -> Batch:
    """Returns one role's episodes, with their scores. Those set aside get a reward of None."""
    own = [episode for episode in played.episodes if episode.role == role]
    usable = [episode for episode in own if not episode.is_set_aside]
    judged, metrics = judge_episodes(build(section), usable, judge_context(section)), {}
    if judged:
        if (turns := turn_table(judged)).is_empty():
            raise RollforgeError(f"the judge gave no score to any of a step's {len(own)} episodes")
        metrics = rollout_metrics(judged, turns) | judge_metrics(judged)
    scored = iter(judged)
    episodes = [
        replace(e, scores={"reward": None}) if e.is_set_aside else next(scored) for e in own
    ]
    return Batch(episodes=episodes, metrics=played.metrics | metrics)


@stage("judge", title="judge the logs")
def judge_logs(logs: Artifact, section: Section | None) -> Artifact:
    """With no judge, each log keeps the score that it came with."""
    store, context = current_run().store, judge_context(section)
    built = build(section) if section else None
    table = log_judging.judge_logs(built, store.path(logs) / LOGS, context)
    columns = log_judging.score_columns(table)
    info = {
        "means": {name: columns[name].mean() for name in columns.columns},
        "failed": context.failed,
        "why": context.first_failure,
        "agreement": agreement(independent(columns)),
    }
    return store.put("judged", [logs], lambda folder: write_parquet(table, folder / SCORES), info)


def judge_context(section: Section | None) -> JudgeContext:
    run = current_run()
    context = JudgeContext(run.home / "verdicts", run.interrupt, _ask_model)
    # The outcome judge only adds up rewards, which takes less time than sending them to a worker.
    if run.cluster and section and resolve(section)[0] is not OutcomeJudge:
        context.spread = partial(_score_on_cluster, run.cluster, section)
    return context


def _ask_model(*question: Any) -> list[Any]:
    from components.sampling.frozen import ask_model

    return ask_model(*question)


def _score_on_cluster(
    cluster: Cluster, section: Section, context: JudgeContext, groups: Sequence[Group]
) -> list[Sequence[Scores]]:
    """A group is never cut. Failures are counted afterwards, over all the shards."""
    parts = cluster.split(groups)
    own = replace(context, interrupt=Interrupt(), spread=None)
    shards = [partial(_score, _share_limits(section, len(parts)), own, part) for part in parts]
    return [*chain(*cluster.map("judge", shards, [section]))]


def _score(section: Section, context: JudgeContext, groups: Sequence[Group]) -> list[Any]:
    return list(build(section).score_groups(groups, context))


def _share_limits(settings: Any, shards: int) -> Any:
    """A judge's settings, with each endpoint's rate limits divided among the shards."""
    if not isinstance(settings, dict):
        return settings
    if "url" not in settings or "concurrency" not in settings:
        return {key: _share_limits(value, shards) for key, value in settings.items()}
    rate = settings.get("requests_per_minute")
    return settings | {
        "concurrency": max(1, settings["concurrency"] // shards),
        "requests_per_minute": rate and rate / shards,
    }
