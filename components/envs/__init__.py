"""Environments: where problems come from, and how a reply changes one."""

from components.envs.base import Env, Problem, Step

__all__ = ["Env", "Problem", "Step"]
