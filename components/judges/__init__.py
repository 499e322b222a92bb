"""Judges: a group of episodes in, named scores out."""

from components.judges.base import judge_episodes
from components.judges.outcome import OutcomeJudge
from components.judges.process import ProcessJudge
from components.judges.rubric import RubricJudge
from components.judges.weighted import WeightedJudge
from components.judges.yes_no import YesNoJudge
from components.types import Failure, Judge, JudgeContext

__all__ = [
    "Failure",
    "Judge",
    "JudgeContext",
    "OutcomeJudge",
    "ProcessJudge",
    "RubricJudge",
    "WeightedJudge",
    "YesNoJudge",
    "judge_episodes",
]
