"""Tasks for the weave agent, which acts in code. The model is shown the tools' docstrings."""

from components.envs.weave.env import WeaveEnv

__all__ = ["WeaveEnv"]
