"""Tasks for the weave agent, which acts in code."""

from components.envs.weave.env import WeaveEnv

__all__ = ["WeaveEnv"]
