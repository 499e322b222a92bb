"""Parses the moves in a reply."""

import re

from components.envs.sokoban.board import MOVES

_THINKING_THEN_ANSWER = re.compile(r"</think>\s*<answer>")
_TAGS = re.compile(r"</?(think|answer)>")


def parse_reply(reply: str, limit: int) -> tuple[list[str], bool]:
    """Returns the moves in `<think>..</think><answer>Up || Left</answer>`, and whether it is valid.

    The first match counts, and moves past `limit` are ignored. An unknown move, or no move at all,
    makes the reply invalid, but its known moves still run.
    """
    start = _THINKING_THEN_ANSWER.search(reply.partition("<think>")[2])
    if start is None:
        return [], False
    answer, closed, _ = start.string[start.end() :].partition("</answer>")
    if not closed:
        return [], False
    names = [name.strip().capitalize() for name in _TAGS.sub("", answer).split("||")]
    names = [name for name in names if name][:limit]
    moves = [name for name in names if name in MOVES]
    return moves, bool(moves) and moves == names


def format_reply(moves: list[str]) -> str:
    return f"<think></think><answer>{' || '.join(moves)}</answer>"
