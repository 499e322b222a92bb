"""Tasks that an agent does by calling Python functions."""

from components.envs.tools.env import OwnTasksEnv, ToolEnv
from components.envs.tools.shop import ShopEnv

__all__ = ["OwnTasksEnv", "ShopEnv", "ToolEnv"]
