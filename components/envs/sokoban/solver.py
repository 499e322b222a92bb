"""An exact solver. It grades boards and shapes rewards; nothing from it reaches a prompt."""

from collections import deque
from functools import lru_cache

from components.common.errors import RollforgeError
from components.envs.sokoban.board import MOVES, Board

MAX_POSITIONS = 500_000


@lru_cache(maxsize=50_000)
def solve(board: Board) -> tuple[str, ...] | None:
    """Returns a shortest solution, or None if there is none."""
    routes: dict[Board, tuple[str, ...]] = {board: ()}
    frontier = deque([board])
    while frontier:
        position = frontier.popleft()
        if position.solved:
            return routes[position]
        for move in MOVES:
            if (after := position.moved(move)) not in routes:
                routes[after] = (*routes[position], move)
                frontier.append(after)
        if len(routes) > MAX_POSITIONS:
            raise RollforgeError(
                f"the exact solver gave up after {MAX_POSITIONS:,} positions; "
                "use smaller boards, or leave env.distance_shaping and env.schedule unset"
            )
    return None
