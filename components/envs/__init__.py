"""Environments generate problems, and say how a reply changes one. Subclass `Env` for a game."""

from components.envs.base import Env, Step
from components.types import Problem

__all__ = ["Env", "Problem", "Step"]
