"""The ways to show a board to the model. They give only geometry, and no hints from the solver."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from components.envs.sokoban.board import MOVES, Board, Cell, shifted
from components.envs.sokoban.notation import render

_COMPASS = {
    "N": (-1, 0),
    "NE": (-1, 1),
    "E": (0, 1),
    "SE": (1, 1),
    "S": (1, 0),
    "SW": (1, -1),
    "W": (0, -1),
    "NW": (-1, -1),
}
_SYMBOLS = "# wall, _ floor, O target, X box, √ box on target, P player, S player on target."


def with_coordinates(board: Board) -> str:
    def listed(cells: Iterable[Cell]) -> str:
        return ", ".join(f"({row}, {column})" for row, column in sorted(cells))

    return (
        f"{render(board)}\nTargets: {listed(board.targets)}\n"
        f"Boxes: {listed(board.boxes)}\nPlayer: {listed([board.player])}"
    )


def described(board: Board) -> str:
    """Describes the board briefly. What changes least comes first, so prompts share long prefixes.

    The directions to the target and to the box use the same words, and the last word asks for a
    move. A small model learns markedly faster with this wording.
    """
    boxes = sorted(board.boxes)
    about_boxes = "\n".join(
        f"Around box: {_open(board, box, _COMPASS)}\n"
        f"Target {' or '.join(_way(box, target) for target in sorted(board.targets))},"
        for box in boxes
    )
    ways = " ".join(f"box {_way(board.player, box)}" for box in boxes)
    return f"{about_boxes} open {_open(board, board.player, MOVES)} {ways} go"


def _way(start: Cell, end: Cell) -> str:
    down, right = end[0] - start[0], end[1] - start[1]
    words = ["up"] * -down + ["down"] * down + ["left"] * -right + ["right"] * right
    return " ".join(words) or "here"


def _open(board: Board, cell: Cell, around: dict[str, Cell]) -> str:
    names = [name for name, offset in around.items() if board.is_open(shifted(cell, offset))]
    return " ".join(names) or "none"


class Observation(NamedTuple):
    show: Callable[[Board], str]
    legend: str


OBSERVATIONS = {
    "grid": Observation(render, _SYMBOLS),
    "coordinates": Observation(
        with_coordinates, f"{_SYMBOLS} Positions are (row, column), from (0, 0) at the top left."
    ),
    "described": Observation(described, "The target is seen from the box, and the box from you."),
}
