"""What the pipeline needs of a judge."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from components.episode import Episode
from components.settings import Settings

Scores = dict[str, float | None]


class Judge(Settings):
    @abstractmethod
    def score(self, group: Sequence[Episode]) -> list[Scores]:
        """Scores for each episode; None where judging failed. Training uses `reward`."""


def judge_episodes(judge: Judge, episodes: Sequence[Episode]) -> list[Episode]:
    judged = []
    for _, members in groupby(episodes, key=lambda episode: episode.group):
        group = list(members)
        for episode, scores in zip(group, judge.score(group), strict=True):
            judged.append(replace(episode, scores=episode.scores | scores))
    return judged
