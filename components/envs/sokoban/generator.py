"""Generates solvable boards: it carves a room by a random walk, then pulls boxes off targets."""

import random

from components.common.errors import RollforgeError
from components.envs.sokoban.board import MOVES, Board, Cell, shifted

_DIRECTIONS = tuple(MOVES.values())
# Each step of the walk clears its own cell and one of these shapes around it.
_BRUSHES = (
    ((0, -1), (0, 1)),
    ((-1, 0), (1, 0)),
    ((0, -1), (1, 0)),
    ((0, 1), (1, 0)),
    ((0, -1), (1, -1), (1, 0)),
)
_TURN_CHANCE = 0.35
_STRIDES_PER_SIDE = 3.4
_WANDER_CHANCE = 0.75
_MAX_POSITIONS = 2_000
_ATTEMPTS = 500

_Position = tuple[frozenset[Cell], Cell]  # (boxes, player)


def generate(rng: random.Random, size: int, boxes: int) -> Board:
    for _ in range(_ATTEMPTS):
        floor = _carve(rng, size)
        if len(floor) < 2 * boxes + 1:
            continue
        player, *targets = rng.sample(sorted(floor), boxes + 1)
        solved = Board((size, size), floor, frozenset(targets), frozenset(targets), player)
        if board := _pull(rng, solved):
            return _wander(rng, board)
    raise RollforgeError(
        f"env.boxes={boxes} do not fit on a board of env.size={size}; lower one or raise the other"
    )


def _carve(rng: random.Random, size: int) -> frozenset[Cell]:
    inner = range(1, size - 1)
    walker, heading = (rng.choice(inner), rng.choice(inner)), rng.choice(_DIRECTIONS)
    floor: set[Cell] = set()
    for _ in range(int(_STRIDES_PER_SIDE * size)):
        if rng.random() < _TURN_CHANCE:
            heading = rng.choice(_DIRECTIONS)
        row, column = shifted(walker, heading)
        if row in inner and column in inner:
            walker = row, column
        floor.add(walker)
        floor.update(shifted(walker, offset) for offset in rng.choice(_BRUSHES))
    return frozenset(cell for cell in floor if cell[0] in inner and cell[1] in inner)


def _pull(rng: random.Random, solved: Board) -> Board | None:
    """Searches backwards, breadth first, for the position with the boxes farthest from targets."""
    directions = rng.sample(_DIRECTIONS, len(_DIRECTIONS))
    positions: list[_Position] = [(solved.boxes, solved.player)]
    known = set(positions)
    best, best_distance = None, 0
    for boxes, player in positions:  # The list grows during the loop.
        for direction in directions:
            ahead, behind = shifted(player, direction), shifted(player, direction, -1)
            if ahead not in solved.floor or ahead in boxes:
                continue
            options = [boxes, boxes - {behind} | {player}] if behind in boxes else [boxes]
            for after in options:
                if (after, ahead) in known or len(known) >= _MAX_POSITIONS:
                    continue
                known.add((after, ahead))
                positions.append((after, ahead))
                if after is not boxes and (far := _distance(after, solved.targets)) > best_distance:
                    best, best_distance = (after, ahead), far
    return best and Board(solved.size, solved.floor, solved.targets, *best)


def _distance(boxes: frozenset[Cell], targets: frozenset[Cell]) -> int:
    if boxes & targets:
        return 0
    return sum(min(abs(r - tr) + abs(c - tc) for tr, tc in targets) for r, c in boxes)


def _wander(rng: random.Random, board: Board) -> Board:
    """Moves the player a few steps. Otherwise the first move would always be a push."""
    trail = [board.player]
    chance = _WANDER_CHANCE
    while len(trail) <= 3 and rng.random() < chance:
        near = [shifted(trail[-1], direction) for direction in _DIRECTIONS]
        if not (free := [cell for cell in near if board.is_open(cell) and cell not in trail]):
            break
        trail.append(rng.choice(free))
        chance = 0.5
    return Board(board.size, board.floor, board.targets, board.boxes, trail[-1])
