import random
import re
import sys

import numpy as np
import pytest
import textarena

from components.common.errors import RollforgeError
from components.envs import splits
from components.envs.textarena import TextArenaEnv
from components.types import Problem
from tests.adapters.support import play, shown


def alone(name, seed, reply):
    """What the library shows and pays when nothing else is running."""
    game, seen, done = textarena.make(name), [], False
    game.reset(num_players=1, seed=seed)
    while not done:
        seen.append(game.get_observation()[1])
        done, _ = game.step(reply)
    return seen, game.close()[0][0]


def test_games_in_threads_draw_the_cards_that_each_would_draw_alone():
    seeds = range(12)
    expected = [alone("Blackjack-v0", seed, "[stand]") for seed in seeds for _ in range(4)]
    problems = [Problem(str(seed), str(seed)) for seed in seeds]
    before = random.getstate(), np.random.get_state()[1].tolist()
    episodes = play(TextArenaEnv(id="Blackjack-v0"), problems, lambda _: "[stand]", episodes=4)
    assert [(shown(episode), episode.env_return) for episode in episodes] == expected
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before


def test_a_raw_game_shows_only_what_is_new_and_a_win_is_a_success():
    def accept_high(messages):
        value = float(re.findall(r"0\.\d+", messages[-1]["content"])[-1])
        return "[accept]" if value > 0.7 else "[continue]"

    env = TextArenaEnv(id="Secretary-v0-raw")
    episodes = play(env, splits.bank(env, "proxy", 20), accept_high)
    later = [text for episode in episodes for text in shown(episode)[1:]]
    assert later
    assert all(re.fullmatch(r"The current value is 0\.\d+\.", text) for text in later)
    assert {(episode.env_return, episode.success) for episode in episodes} == {(0, 0), (1, 1)}


def test_invalid_moves_are_marked_and_end_the_game_as_the_library_says():
    replies = iter(["no", "[continue]", "no", "no"])
    (episode,) = play(TextArenaEnv(id="Secretary-v0"), [Problem("a", "1")], lambda _: next(replies))
    assert [turn.valid for turn in episode.turns] == [False, True, False, False]
    assert (episode.env_return, episode.end_reason) == (-1, "done")


def test_a_game_that_gives_its_reason_as_the_reward_for_invalid_moves_is_lost():
    assert isinstance(alone("Countdown-v0", 1, "no")[1], str)
    (episode,) = play(TextArenaEnv(id="Countdown-v0"), [Problem("a", "1")], lambda _: "no")
    assert (episode.env_return, episode.end_reason) == (-1, "done")


def test_a_held_out_map_is_never_trained_on():
    env = TextArenaEnv(id="FrozenLake-v0")  # It has fewer than 400 maps.
    held_out = {env.start(problem).observe() for problem in splits.bank(env, "held_out", 30)}
    trained = {env.start(p).observe() for p in splits.training_problems(env, 150, 0, 1)}
    assert (len(held_out), len(trained), held_out & trained) == (30, 150, set())
    assert env.warnings() == []


def test_a_game_that_hides_its_puzzle_has_banks_and_a_warning():
    env = TextArenaEnv(id="GuessTheNumber-v0")
    assert len(splits.bank(env, "held_out", 30)) == 30
    assert "may be the same puzzle as a training one" in env.warnings()[0]


def test_a_seed_that_the_game_crashes_on_is_never_drawn():
    env = TextArenaEnv(id="LightsOut-v0", options={"size": 2})  # It divides by the lights on.
    with pytest.raises(ZeroDivisionError):
        [env.start(Problem("a", str(seed))) for seed in range(100)]
    assert all(env.start(problem).observe() for problem in splits.bank(env, "held_out", 40))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"id": "Secretary"}, "env.id=Secretary: unknown game; did you mean Secretary-v0?"),
        ({"id": "Secretary-v0", "options": {"n": 3}}, "env.id=Secretary-v0: TypeError.*'n'"),
        ({"id": "TicTacToe-v0"}, "only single-player games can be played.*has to be 2"),
        ({"id": "SpiteAndMalice-v0"}, "only single-player games can be played: it has 2 players"),
    ],
)
def test_a_bad_game_or_option_is_named(settings, message):
    with pytest.raises(RollforgeError, match=message):
        TextArenaEnv(**settings).check_ready()


def test_without_the_library_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "textarena.envs.registration", None)
    with pytest.raises(RollforgeError, match=r"needs the extra.*\[textarena\]"):
        TextArenaEnv(id="Secretary-v0").check_ready()
