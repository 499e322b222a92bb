import random
from collections import Counter

import pytest

from components.common.errors import RollforgeError
from components.envs.listing import split_of
from components.envs.sokoban import SokobanEnv
from components.envs.sokoban.notation import parse_board
from components.envs.sokoban.solver import solve
from components.envs.splits import bank, training_problems
from components.types import Problem

ENV = SokobanEnv()


def disguises(text):
    """Every rotation and mirror image, as it is and shifted."""
    rows = text.split("\n")
    for _ in range(4):
        rows = ["".join(column) for column in zip(*reversed(rows), strict=True)]
        for form in (rows, rows[::-1]):
            yield "\n".join(form)
            yield "\n".join(["#" * (len(form[0]) + 2), *("##" + row for row in form)])


def trimmed(text):
    rows = [row for row in text.split("\n") if row.strip("#")]
    return tuple(column for column in zip(*rows, strict=True) if set(column) != {"#"})


def test_a_board_keeps_its_id_when_rotated_mirrored_or_shifted():
    for problem in bank(ENV, "held_out", 40):
        assert {parse_board(text).puzzle_id() for text in disguises(problem.text)} == {problem.id}


def test_no_board_is_in_two_splits_in_any_disguise():
    train = [p for step in range(100) for p in training_problems(ENV, 8, seed=0, step=step)]
    splits = train, bank(ENV, "proxy", 256), bank(ENV, "held_out", 512)
    puzzles = [{min(map(trimmed, disguises(p.text))) for p in split} for split in splits]
    assert [len(found) for found in puzzles[1:]] == [256, 512]
    assert len(set.union(*puzzles)) == sum(map(len, puzzles))


def test_the_splits_are_70_10_20():
    shares = Counter(split_of(Problem(str(number), "")) for number in range(20_000))
    assert shares == pytest.approx({"train": 14_000, "proxy": 2_000, "held_out": 4_000}, rel=0.05)


def test_the_hash_never_changes():
    """Another hash would move boards that earlier models trained on into the held-out bank."""
    board = parse_board("######\n#__###\n#PX###\n#__###\n#_O###\n######")
    assert (board.puzzle_id(), split_of(Problem(board.puzzle_id(), ""))) == (
        "3549c541696fcd71",
        "train",
    )


def test_a_bank_depends_on_no_seed_and_training_problems_do():
    random.seed(1)
    small = bank(ENV, "proxy", 8)
    random.seed(2)
    assert bank(ENV, "proxy", 16)[:8] == small
    draws = [
        training_problems(ENV, 4, seed, step) for seed, step in [(0, 1), (0, 1), (1, 1), (0, 2)]
    ]
    assert draws[0] == draws[1] not in draws[2:]


def test_a_schedule_holds_back_hard_boards_until_its_step():
    env = SokobanEnv(schedule=[{"until_step": 2, "max_solution": 2}])
    longest = [
        max(len(solve(parse_board(p.text))) for p in training_problems(env, 16, 0, step))
        for step in (2, 3)
    ]
    assert longest[0] == 2 < longest[1]


def test_a_bank_larger_than_the_env_is_refused():
    with pytest.raises(RollforgeError, match="of 512 distinct held_out problems"):
        bank(SokobanEnv(size=5), "held_out", 512)
