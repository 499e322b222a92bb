"""Judges: a group of episodes in, named scores out."""

from components.judges.base import Judge, judge_episodes
from components.judges.outcome import OutcomeJudge

__all__ = ["Judge", "OutcomeJudge", "judge_episodes"]
