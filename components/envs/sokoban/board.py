"""A Sokoban position and its geometry."""

import hashlib
from dataclasses import dataclass
from itertools import product

Cell = tuple[int, int]  # (row, column)

MOVES: dict[str, Cell] = {"Up": (-1, 0), "Down": (1, 0), "Left": (0, -1), "Right": (0, 1)}


def shifted(cell: Cell, by: Cell, times: int = 1) -> Cell:
    return cell[0] + by[0] * times, cell[1] + by[1] * times


def reachable(start: Cell, cells: frozenset[Cell]) -> set[Cell]:
    found, frontier = {start}, [start]
    while frontier:
        cell = frontier.pop()
        for direction in MOVES.values():
            if (near := shifted(cell, direction)) in cells and near not in found:
                found.add(near)
                frontier.append(near)
    return found


@dataclass(frozen=True, slots=True)
class Board:
    size: Cell
    floor: frozenset[Cell]  # Every cell that is not a wall.
    targets: frozenset[Cell]
    boxes: frozenset[Cell]
    player: Cell

    @property
    def solved(self) -> bool:
        return self.boxes == self.targets

    def is_open(self, cell: Cell) -> bool:
        return cell in self.floor and cell not in self.boxes

    def moved(self, move: str) -> "Board":
        """Returns the position after `move`, which is this one if the way is blocked."""
        ahead = shifted(self.player, MOVES[move])
        boxes = self.boxes
        if ahead in boxes:
            beyond = shifted(ahead, MOVES[move])
            if not self.is_open(beyond):
                return self
            boxes = boxes - {ahead} | {beyond}
        elif ahead not in self.floor:
            return self
        return Board(self.size, self.floor, self.targets, boxes, ahead)

    def puzzle_id(self) -> str:
        """Returns an id that ignores rotation, mirroring, shifting and sealed-off floor."""
        cells = reachable(self.player, self.floor) | self.boxes | self.targets
        marked = [
            (*cell, (cell == self.player) + 2 * (cell in self.boxes) + 4 * (cell in self.targets))
            for cell in cells
        ]
        forms = []
        for transposed, down, right in product((False, True), (1, -1), (1, -1)):
            form = [
                (c * down, r * right, mark) if transposed else (r * down, c * right, mark)
                for r, c, mark in marked
            ]
            top, left = min(form)[0], min(c for _, c, _ in form)
            forms.append(sorted((r - top, c - left, mark) for r, c, mark in form))
        return hashlib.sha256(repr(min(forms)).encode()).hexdigest()[:16]
