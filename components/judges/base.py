"""Runs a judge over episodes, and counts its failures."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from components.common.errors import RollforgeError
from components.types import Episode, Failure, Group, Judge, JudgeContext, Scores


class BatchJudge(Judge):
    """A judge that defines `score_groups`, because it scores many groups at once."""

    def score(self, group: Group) -> Sequence[Scores]:
        return self.score_groups([group], JudgeContext())[0]


def verdicts(
    judge: Judge, groups: Sequence[Group], context: JudgeContext
) -> list[tuple[dict[str, float | None], dict[str, str]]]:
    """Returns each episode's scores and the reasons for its failures. A NaN is a failure."""
    results = []
    by_group = (
        context.spread(context, groups) if context.spread else judge.score_groups(groups, context)
    )
    for group, scored in zip(groups, by_group, strict=True):
        if len(scored) != len(group):
            raise RollforgeError(f"the judge gave {len(scored)} scores for {len(group)} episodes")
        for given in scored:
            scores: dict[str, float | None] = dict.fromkeys(given)
            failures = {}
            for name, value in given.items():
                if isinstance(value, Failure):
                    failures[name] = value.reason
                elif value is not None and not math.isfinite(value):
                    failures[name] = f"the score is {value}"
                elif value is not None:
                    scores[name] = float(value)
            context.judged += 1
            if "reward" in failures:
                context.failed += 1
                context.first_failure = context.first_failure or failures["reward"]
            results.append((scores, failures))
    return results


def judge_episodes(
    judge: Judge, episodes: Sequence[Episode], context: JudgeContext | None = None
) -> list[Episode]:
    context = context or JudgeContext()
    groups = [list(members) for _, members in groupby(episodes, key=lambda e: e.group)]
    found = verdicts(judge, groups, context)
    context.check(judge.max_failure_share)
    return [
        replace(episode, scores=episode.scores | scores, failures=failures)
        for episode, (scores, failures) in zip(episodes, found, strict=True)
    ]
