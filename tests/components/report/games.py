"""Sokoban episodes, played by the real agent with replies that a test chooses."""

import asyncio

from components.agents.baseline import TableModel
from components.agents.game import GameAgent
from components.agents.play import play_batch
from components.envs.sokoban import SokobanEnv
from components.types import POLICY, Problem

ENV = SokobanEnv(observation="grid", max_turns=3)
PUSH_RIGHT = Problem("right", "#######\n#P_XO_#\n#######")
PUSH_LEFT = Problem("left", "#######\n#_OX_P#\n#######")
PUSH_DOWN = Problem("down", "###\n#P#\n#X#\n#O#\n###")


def played(reply, problems, env=ENV):
    models = {POLICY: TableModel.always(reply, env)}
    return asyncio.run(play_batch(GameAgent(), env, problems, models, 1, 0))[0]
