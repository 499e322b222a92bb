"""Advantage estimators. Each returns the rows of `turns`, in order, with an `advantage` column."""

from components.advantages.episode_level import grpo, rloo
from components.advantages.step_level import gigpo

__all__ = ["gigpo", "grpo", "rloo"]
