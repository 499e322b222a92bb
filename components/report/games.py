"""Draws a game's state as a board, and finds the state that an episode ended in.

An episode stores what the model saw before each move, and so not what its last move led to. To
show that, the report plays the stored moves again.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from components.common.messages import text_of
from components.envs.base import Env
from components.types import Episode, Problem

_LARGEST_BOARD = 40
# By the env's class name: what each symbol means. The page has a style for each meaning.
_LEGENDS = {
    "SokobanEnv": {
        "P": "player",
        "X": "box",
        "O": "target",
        "√": "box on target",
        "S": "player on target",
        "#": "wall",
        "_": "floor",
    },
    "FrozenLakeEnv": {"P": "player", "G": "goal", "H": "hole", "_": "floor"},
}


@dataclass(frozen=True)
class LastState:
    state: str | None
    observation: str


def board_of(state: str | None) -> list[str] | None:
    """Returns the rows of a state that is a small grid."""
    rows = (state or "").split("\n")
    is_grid = len(set(map(len, rows))) == 1 and max(len(rows), len(rows[0])) <= _LARGEST_BOARD
    return rows if is_grid and rows[0] and rows[1:] else None


def legend_of(env: object) -> dict[str, str]:
    names = (kind.__name__ for kind in type(env).__mro__)
    return next((_LEGENDS[name] for name in names if name in _LEGENDS), {})


def last_state(env: Env, episode: Episode, problem: Problem | None = None) -> LastState | None:
    """Returns None unless the game, played again, does all that the episode recorded.

    An env that may wait is not played: it may call a server, cost money or hang.
    """
    if env.may_wait() or not episode.has_outcome:
        return None
    for candidate in [problem] if problem else _possible_problems(env, episode):
        with suppress(Exception):  # It is the wrong problem, or cannot be observed once it is over.
            if found := _replay(env, candidate, episode):
                return found
    return None


def _possible_problems(env: Env, episode: Episode) -> Iterator[Problem]:
    """A training episode has only its problem's id. Most games' text is that id, or their board."""
    with suppress(Exception):
        yield from (p for p in env.problems_of("train") or () if p.id == episode.problem)
    for text in filter(None, [episode.problem, episode.turns[0].state]):
        yield Problem(episode.problem, text)


def _replay(env: Env, problem: Problem, episode: Episode) -> LastState | None:
    game: Any = env.start(problem)

    def now() -> LastState:
        return LastState(game.state() if hasattr(game, "state") else None, game.observe())

    try:
        for turn in episode.turns:
            *_, seen, reply = turn.messages
            if now() != LastState(turn.state, text_of(seen)):
                return None
            thought = reply.get("reasoning_content")
            step = game.act((f"<think>{thought}</think>" if thought else "") + text_of(reply))
            if step.valid != turn.valid:
                return None
        return now() if bool(step.success) == episode.success else None
    finally:
        if hasattr(game, "close"):
            game.close()
