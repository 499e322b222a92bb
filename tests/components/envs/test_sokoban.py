import random
import statistics
from itertools import product

import pytest

from components.common.errors import RollforgeError
from components.envs.sokoban import Sokoban, SokobanEnv, solver
from components.envs.sokoban.board import MOVES
from components.envs.sokoban.env import format_reply
from components.envs.sokoban.generator import generate
from components.envs.sokoban.notation import parse_board
from components.envs.sokoban.observations import OBSERVATIONS
from components.envs.sokoban.solver import solve
from components.types import Problem
from tests.support import close_to, random_outcomes, reference_cases

BOARD = "######\n#__###\n#PX###\n#__###\n#_O###\n######"
ROOM = "#######\n#_____#\n#_____#\n#__P__#\n#_____#\n#XO___#\n#######"
REASONING = {"reply": "reasoning", "moves_per_turn": 2, "max_turns": 5}


def start(board=BOARD, **settings):
    return SokobanEnv(**settings).start(Problem("id", board))


@pytest.mark.parametrize("case", reference_cases("sokoban_steps"))
def test_the_game_matches_ragen(case):
    game = Sokoban.from_text(case["board"])
    assert game.render() == case["board"]
    for move, expected in zip(case["actions"], case["steps"], strict=True):
        step = game.step(move)
        assert game.render() == expected["board"]
        assert (step.done, step.success) == (expected["done"], expected["success"])
        assert step.reward == close_to(expected["reward"])


@pytest.mark.parametrize("case", reference_cases("reply_parsing"))
def test_replies_are_read_as_ragen_reads_them(case):
    game, plain = start(ROOM, **REASONING, invalid_penalty=0.1), Sokoban.from_text(ROOM)
    step = game.act(case["reply"])
    rewards = [plain.step(move).reward for move in case["moves"]]
    assert game.state() == plain.render()
    assert step.reward == close_to(sum(rewards) + case["penalty"])
    assert step.valid == (case["penalty"] == 0)


def test_an_unknown_move_is_refused():
    with pytest.raises(RollforgeError, match="unknown move 'Jump'"):
        Sokoban.from_text(BOARD).step("Jump")


def test_moves_after_the_winning_one_are_not_played():
    step = start("#####\n#PXO#\n#####", **REASONING).act(format_reply(["Right", "Left"]))
    assert (step.reward, step.success) == (close_to(10.9), True)


def test_raw_draws_are_as_hard_as_ragens():
    env, rng = SokobanEnv(), random.Random(0)
    problems = [env.draw(rng) for _ in range(3000)]
    lengths = [len(solve(parse_board(problem.text))) for problem in problems]
    assert 3.7 <= statistics.fmean(lengths) <= 4.7
    # Random play is seeded by the id, and many draws are the same puzzle.
    numbered = [Problem(str(number), problem.text) for number, problem in enumerate(problems)]
    assert 0.14 <= statistics.fmean(random_outcomes(env, numbered)) <= 0.20


@pytest.mark.parametrize(("size", "boxes"), [(5, 1), (6, 2), (8, 2)])
def test_generated_boards_are_solvable(size, boxes):
    rng = random.Random(1)
    for board in (generate(rng, size, boxes) for _ in range(10)):
        assert (board.size, len(board.boxes), board.solved) == ((size, size), boxes, False)
        for move in solve(board):
            board = board.moved(move)
        assert board.solved


@pytest.mark.parametrize("seed", range(20))
def test_no_shorter_solution_exists(seed):
    board = generate(random.Random(seed), 6, 1)
    for moves in product(MOVES, repeat=min(len(solve(board)) - 1, 5)):
        position = board
        assert not any((position := position.moved(move)).solved for move in moves)


def test_a_deadlock_has_no_solution():
    assert solve(parse_board(ROOM)) is None


def test_the_description_states_the_geometry():
    assert (
        start().observe() == "Around box: N S SW W NW\nTarget down down, open Up Down box right go"
    )


def test_coordinates_are_rows_and_columns():
    shown = start(observation="coordinates").observe()
    assert shown == f"{BOARD}\nTargets: (4, 2)\nBoxes: (2, 2)\nPlayer: (2, 1)"


@pytest.mark.parametrize("observation", OBSERVATIONS)
def test_an_observation_never_asks_the_solver(observation):
    before = solver.solve.cache_info()
    assert start(ROOM, observation=observation, distance_shaping=0.2).observe()
    assert solver.solve.cache_info() == before


def test_shaping_pays_for_moves_saved_on_the_shortest_solution():
    game = start(distance_shaping=0.2)
    rewards = [game.act(move).reward for move in ("Up", "Down", "Left")]
    assert rewards == close_to([-0.1 + 0.2, -0.1 - 0.2, -0.1])


def test_shaping_charges_once_for_a_deadlock():
    game = start("######\n#OPX_#\n#____#\n######", distance_shaping=0.2)
    assert game.act("Right").reward == close_to(-0.3)
    assert game.act("Left").reward == close_to(-0.1)


def test_rewards_that_favour_garbage_are_warned_about_and_the_defaults_do_not():
    (warning,) = SokobanEnv(**REASONING, invalid_penalty=0.1).warnings()
    assert "return -0.5" in warning
    assert "as -1." in warning
    assert SokobanEnv(**REASONING).warnings() == SokobanEnv().warnings() == []
    assert (
        start(**REASONING).act("garbage").reward
        < start(**REASONING).act(format_reply(["Left"] * 2)).reward
    )
