"""Environments: where problems come from, and how a reply changes one."""

from components.envs.base import Env, Step
from components.types import Problem

__all__ = ["Env", "Problem", "Step"]
