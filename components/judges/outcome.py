"""The env's own verdict."""

from collections.abc import Sequence

from components.episode import Episode
from components.judges.base import Judge, Scores


class OutcomeJudge(Judge):
    def score(self, group: Sequence[Episode]) -> list[Scores]:
        return [{"reward": e.env_return, "success": float(e.success)} for e in group]
