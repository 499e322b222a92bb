"""Sokoban, with the rules and rewards of RAGEN."""

from components.envs.sokoban.env import SokobanEnv
from components.envs.sokoban.game import Sokoban

__all__ = ["Sokoban", "SokobanEnv"]
