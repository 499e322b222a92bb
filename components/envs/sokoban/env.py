"""Sokoban as a text environment."""

import random
import re
from functools import lru_cache
from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from components.common.settings import Settings
from components.envs.base import Env, Step
from components.envs.sokoban.board import MOVES, Board
from components.envs.sokoban.game import MOVE_COST, play
from components.envs.sokoban.generator import generate
from components.envs.sokoban.notation import parse_board, read_boards, render
from components.envs.sokoban.observations import OBSERVATIONS
from components.envs.sokoban.solver import solve
from components.io.bad_records import BadRecord
from components.types import Problem

_THINKING_THEN_ANSWER = re.compile(r"</think>\s*<answer>")
_TAGS = re.compile(r"</?(think|answer)>")


class DifficultyLimit(Settings):
    """Until `until_step`, inclusive, training uses boards solvable in `max_solution` moves."""

    until_step: PositiveInt  # The last step to which this limit applies.
    max_solution: PositiveInt  # The most moves that a board's shortest solution may have.


class SokobanEnv(Env):
    partial_credit: ClassVar[bool] = False

    size: int = Field(6, ge=5, le=30)  # The side of the square board, walls included.
    boxes: PositiveInt = 1  # How many boxes a board has.
    # How the board is shown. `described` is easier than the other two.
    observation: Literal["described", "grid", "coordinates"] = "described"
    # The model chooses one of the four moves, or writes its reasoning and then its moves.
    reply: Literal["choice", "reasoning"] = "choice"
    max_turns: PositiveInt = 10
    moves_per_turn: PositiveInt = 1  # The most moves in one reply.
    # What a reply with no valid move costs. A run warns if this ranks invalid output above honest
    # failure.
    invalid_penalty: NonNegativeFloat = 0.3
    # Paid for each move saved on the shortest solution, and charged for each one lost.
    distance_shaping: NonNegativeFloat = 0.0
    # Limits early training to easy boards, as in `[{until_step:20,max_solution:3}]`.
    schedule: tuple[DifficultyLimit, ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.reply == "choice" and self.moves_per_turn > 1:
            raise ValueError("moves_per_turn above 1 needs reply=reasoning")
        if 2 * self.boxes >= (self.size - 2) ** 2:
            raise ValueError(f"boxes={self.boxes} do not fit on a board of size={self.size}")
        return self

    def may_wait(self) -> bool:
        return type(self) is not SokobanEnv  # A user's subclass may.

    def instructions(self) -> str:
        task = f"Sokoban: push each box onto a target. {OBSERVATIONS[self.observation].legend}"
        if self.reply == "choice":
            return f"{task} Answer Up, Down, Left or Right."
        example = " || ".join(["Up", "Left"][: self.moves_per_turn])
        return (
            f"{task} You cannot pull a box, or push one through a wall or another box. The moves "
            f"are Up, Down, Left and Right. You have {self.max_turns} turns, and may make up to "
            f"{self.moves_per_turn} moves a turn, separated by ||. Think briefly, and reply in "
            f"exactly this form: <think>your reasoning</think><answer>{example}</answer>"
        )

    def choices(self) -> tuple[str, ...] | None:
        return tuple(MOVES) if self.reply == "choice" else None

    def draw(self, rng: random.Random) -> Problem:
        return _problem(generate(rng, self.size, self.boxes))

    def read_problems(self, path: Path) -> list[Problem | BadRecord]:
        return [b if isinstance(b, BadRecord) else _problem(b) for b in read_boards(path)]

    def admits(self, problem: Problem, step: int) -> bool:
        limits = [limit.max_solution for limit in self.schedule if step <= limit.until_step]
        return not limits or len(solve(_board(problem.text)) or ()) <= min(limits)

    def for_scoring(self) -> Self:
        return self.model_copy(update={"distance_shaping": 0.0})

    def start(self, problem: Problem) -> "SokobanGame":
        return SokobanGame(self, _board(problem.text))

    def random_reply(self, rng: random.Random) -> str:
        moves = rng.choices(list(MOVES), k=self.moves_per_turn)
        return moves[0] if self.reply == "choice" else format_reply(moves)

    def warnings(self) -> list[str]:
        honest = (MOVE_COST + self.distance_shaping) * self.moves_per_turn
        if self.reply == "choice" or self.invalid_penalty > honest - 1e-9:
            return []
        return [
            f"these rewards rank invalid output above honest failure: {self.max_turns} malformed "
            f"turns return {-self.invalid_penalty * self.max_turns:g}, and failing moves as little "
            f"as {-honest * self.max_turns:g}. Set env.invalid_penalty above {honest:g}."
        ]


class SokobanGame:
    def __init__(self, env: SokobanEnv, board: Board) -> None:
        self._env = env
        self._board = board

    def observe(self) -> str:
        return _shown(self._board, self._env.observation)

    def state(self) -> str:
        return _shown(self._board, "grid")

    def act(self, reply: str) -> Step:
        if self._env.reply == "choice":
            moves, valid = ([reply], True) if reply in MOVES else ([], False)
        else:
            moves, valid = parse_reply(reply, self._env.moves_per_turn)
        reward = 0.0 if valid else -self._env.invalid_penalty
        for move in moves:
            before = self._board
            self._board, step = play(before, move)
            reward += step.reward
            if self._env.distance_shaping:
                reward += self._env.distance_shaping * _progress(before, self._board)
            if step.done:
                break
        return Step(reward, self._board.solved, self._board.solved, valid)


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


def _progress(before: Board, after: Board) -> int:
    """Returns how many moves shorter the best solution became. A deadlock counts as -1."""
    was, now = solve(before), solve(after)
    if was is None:
        return 0
    return -1 if now is None else max(-1, len(was) - len(now))


def _problem(board: Board) -> Problem:
    return Problem(board.puzzle_id(), render(board))


# These are cached because the episodes of a group revisit the same few positions.
_board = lru_cache(maxsize=4096)(parse_board)


@lru_cache(maxsize=4096)
def _shown(board: Board, observation: str) -> str:
    return OBSERVATIONS[observation].show(board)
