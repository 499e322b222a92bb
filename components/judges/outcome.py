"""Scores whether the task was done, by the env's result, a log's reward, or keywords."""

from typing import Self

from pydantic import model_validator

from components.common.settings import Phrase
from components.envs.tools.task import Task
from components.types import Episode, Group, Judge, Scores


class OutcomeJudge(Judge):
    range: tuple[float, float] | None = None  # Rewards in this range are mapped to [-1, 1].
    keywords: tuple[Phrase, ...] = ()  # If set, success means that the answer has all of these.
    forbidden: tuple[Phrase, ...] = ()  # If set, success means that the answer has none of these.

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("range must be [lowest, highest]")
        return self

    def score(self, group: Group) -> list[Scores]:
        return [self._score(episode) for episode in group]

    def compares(self) -> bool:
        return False

    def reads_messages(self) -> bool:
        return bool(self.keywords or self.forbidden)

    def _score(self, episode: Episode) -> Scores:
        if self.reads_messages():
            criteria = Task("", keywords=self.keywords, forbidden=self.forbidden)
            done = criteria.is_done(episode.messages)
            return {"reward": 1.0 if done else -1.0, "success": float(done)}
        if not episode.has_outcome:
            return {"reward": None, "success": None}
        if self.range is None:
            return {"reward": episode.env_return, "success": float(episode.success)}
        low, high = self.range
        reward = min(1.0, max(-1.0, 2 * (episode.env_return - low) / (high - low) - 1))
        return {"reward": reward, "success": float(reward > 0)}
