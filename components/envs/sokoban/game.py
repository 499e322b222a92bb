"""The rules and rewards of the game."""

from functools import lru_cache

from components.common.errors import RollforgeError
from components.envs.base import Step
from components.envs.sokoban import notation
from components.envs.sokoban.board import MOVES, Board

MOVE_COST = 0.1
BOX_REWARD = 1.0
FINISH_REWARD = 10.0


class Sokoban:
    """A game in progress. It has no move limit, and a deadlock does not end it."""

    def __init__(self, board: Board) -> None:
        self._board = board

    @classmethod
    def from_text(cls, board: str) -> "Sokoban":
        """Reads one board in this project's notation or in XSB."""
        return cls(notation.parse_board(board))

    def step(self, move: str) -> Step:
        """Plays Up, Down, Left or Right, in upper or lower case."""
        name = move.capitalize()
        if name not in MOVES:
            raise RollforgeError(f"unknown move {move!r}; use {', '.join(MOVES)}")
        self._board, step = play(self._board, name)
        return step

    def render(self) -> str:
        return notation.render(self._board)


@lru_cache(maxsize=4096)  # The episodes of a group make the same few moves.
def play(board: Board, move: str) -> tuple[Board, Step]:
    after = board.moved(move)
    placed = len(after.boxes & after.targets) - len(board.boxes & board.targets)
    finished = after.solved and not board.solved
    reward = BOX_REWARD * placed + FINISH_REWARD * finished - MOVE_COST
    return after, Step(reward, done=after.solved, success=after.solved)
