"""The built-in tasks, by the names that a bootstrap gives to `use`."""

from components.envs.weave.games import Cipher, Desk, Number, TicTacToe
from components.envs.weave.puzzles import Jugs, Lamps, Maze, Repair, Towers
from components.envs.weave.world import World

WORLDS: dict[str, type[World]] = {
    kind.__name__.lower(): kind
    for kind in (TicTacToe, Cipher, Number, Desk, Jugs, Lamps, Repair, Maze, Towers)
}
