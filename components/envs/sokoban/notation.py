"""Reads and writes boards as text, in this project's notation or in standard XSB."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from components.common.errors import RollforgeError
from components.envs.sokoban.board import MOVES, Board, Cell, reachable, shifted
from components.io.bad_records import BadRecord
from components.io.text_files import read_text

MAX_SIDE = 100
MAX_FILE_BYTES = 20_000_000

# The two notations share only `#` and `_`, and agree on both, so one table reads either.
_FLOOR, _TARGETS, _BOXES, _PLAYERS = "_- \xa0", "O√S.*+", "X√$*", "PS@+"
_SYMBOLS = frozenset("#" + _FLOOR + _TARGETS + _BOXES + _PLAYERS)
_WALLED_ROW = re.compile(r"[-_\s]*#(.*#)?[-_\s]*")
_FIELD = re.compile(r"\s*[A-Za-z][\w ]*:")  # It matches lines such as "Title: #3".
_HEADING = re.compile(r"\s*#+ [A-Za-z][a-z]{2}[^#]*$")  # It matches "## Level 1".
_RUN_LENGTH = re.compile(r"\s*\d*#[-\d#@$.*+_() ]*(\|[-\d#@$.*+_() ]*){2,}")

Line = tuple[int, str]  # (number, text)


class _BadBoard(Exception):
    """Its arguments are the board's row, and the cause."""


def render(board: Board) -> str:
    def symbol(cell: Cell) -> str:
        on_target = cell in board.targets
        if cell == board.player:
            return "S" if on_target else "P"
        if cell in board.boxes:
            return "√" if on_target else "X"
        return "O" if on_target else "_" if cell in board.floor else "#"

    rows, columns = board.size
    return "\n".join("".join(symbol((r, c)) for c in range(columns)) for r in range(rows))


def parse_board(text: str) -> Board:
    boards = parse_boards(text, "board")
    if bad := [board for board in boards if isinstance(board, BadRecord)]:
        raise RollforgeError(str(bad[0]))
    if len(boards) > 1:
        raise RollforgeError(f"board: expected one board, found {len(boards)}")
    return cast(Board, boards[0])


def read_boards(path: Path) -> list[Board | BadRecord]:
    return parse_boards(read_text(path, MAX_FILE_BYTES), str(path))


def parse_boards(text: str, source: str) -> list[Board | BadRecord]:
    """Returns every board in `text`. Blank lines, `;` comments and titles separate boards."""
    boards: list[Board | BadRecord] = []
    for lines in _blocks(text, source):
        try:
            boards.append(_board(lines))
        except _BadBoard as fault:
            row, cause = fault.args
            rows = "\n".join(text for _, text in lines)
            boards.append(BadRecord(f"{source}:{lines[row][0]}", cause, rows))
    if not boards:
        raise RollforgeError(f"{source}: no board found; a board is rows of symbols inside # walls")
    return boards


def _blocks(text: str, source: str) -> Iterator[list[Line]]:
    block: list[Line] = []
    for number, line in enumerate(re.split(r"\r\n|\r|\n", text.lstrip("\ufeff")), start=1):
        row = line.split(";")[0].rstrip()
        if _RUN_LENGTH.fullmatch(row):
            cause = "run-length boards are not read; write each row on a line of its own"
            raise RollforgeError(f"{source}:{number}: {cause}")
        if _is_row(row) or (block and row.lstrip().startswith("#") and not _HEADING.match(row)):
            block.append((number, row))
        elif block:
            yield block
            block = []
    if block:
        yield block


def _is_row(line: str) -> bool:
    """A doubtful line counts as a row, so that a typo is reported and not skipped as a title."""
    if _FIELD.match(line) or _HEADING.match(line):
        return False
    if _WALLED_ROW.fullmatch(line) or "##" in line:
        return True
    return set(line) <= _SYMBOLS and any(symbol in "#" + _BOXES + _PLAYERS for symbol in line)


def _board(lines: list[Line]) -> Board:
    indent = min(len(text) - len(text.lstrip()) for _, text in lines)
    rows = [text[indent:] for _, text in lines]
    size = len(rows), max(map(len, rows))
    if max(size) > MAX_SIDE:
        raise _BadBoard(0, f"the board is {size[0]}x{size[1]}; the limit is {MAX_SIDE} a side")
    symbols = {(r, c): symbol for r, row in enumerate(rows) for c, symbol in enumerate(row)}
    for (r, c), symbol in symbols.items():
        if symbol not in _SYMBOLS:
            known = "use # _ O X √ P S, or XSB's # . $ * @ + and space"
            raise _BadBoard(r, f"unknown symbol {symbol!r} in column {indent + c + 1}; {known}")

    def cells(kinds: str) -> frozenset[Cell]:
        return frozenset(cell for cell, symbol in symbols.items() if symbol in kinds)

    players, boxes, targets = cells(_PLAYERS), cells(_BOXES), cells(_TARGETS)
    if len(players) != 1:
        raise _BadBoard(0, f"the board has {len(players)} players; it needs exactly one (P or @)")
    if not boxes or len(boxes) != len(targets):
        counts = f"{len(boxes)} boxes and {len(targets)} targets"
        raise _BadBoard(0, f"the board has {counts}; it needs as many of each, and at least one")
    if boxes == targets:
        raise _BadBoard(0, "the board is already solved: every box is on a target")
    (player,) = players
    floor = frozenset(symbols) - cells("#")
    inside = reachable(player, floor)
    for cell in sorted(inside):
        if any(shifted(cell, direction) not in symbols for direction in MOVES.values()):
            raise _BadBoard(cell[0], f"the outer wall has a gap in column {indent + cell[1] + 1}")
    if stranded := sorted((boxes ^ targets) - inside):
        row, column = stranded[0]
        raise _BadBoard(row, f"the box or target in column {indent + column + 1} is walled off")
    # XSB pads the outside of the walls with the symbol for floor.
    return Board(size, floor - _outside(floor, size) | boxes | targets, targets, boxes, player)


def _outside(floor: frozenset[Cell], size: Cell) -> set[Cell]:
    outside: set[Cell] = set()
    for cell in floor:
        if cell not in outside and (cell[0] in (0, size[0] - 1) or cell[1] in (0, size[1] - 1)):
            outside |= reachable(cell, floor)
    return outside
