import random

import pytest

from components.advantages.turns import turn_table
from components.learning.diagnosis import diagnose
from components.learning.metrics import rollout_metrics
from components.types import Completion, Episode, Turn


def step(reward, finish_reason="stop"):
    """The metrics of 4 groups of 8, where `reward(length, rng)` scores each reply."""
    rng, episodes = random.Random(0), []
    for at in range(32):
        length = rng.randrange(1, 30)
        completion = Completion((1,) * length, (-1.0,) * length, finish_reason)
        turn = Turn((), (1,), completion, reward(length, rng) + 100 * (at // 8))
        episodes.append(Episode("p", at // 8, at % 8, (turn,), False, "done"))
    return rollout_metrics(episodes, turn_table(episodes))


HEALTHY = step(lambda length, rng: rng.random())
FLAT = step(lambda length, rng: 0)


@pytest.mark.parametrize(
    ("steps", "setting"),
    [
        ([HEALTHY], None),
        ([FLAT], "rollout.group_size"),
        ([HEALTHY, FLAT, FLAT], None),
        ([HEALTHY, FLAT, FLAT, FLAT], "rollout.group_size"),
        ([step(lambda length, rng: rng.random(), "length")], "agent.max_new_tokens"),
        ([step(lambda length, rng: rng.random() - length)], "write less"),
        ([{"rollout/failed_share": 1.0}], "rollout.max_failed_share"),
    ],
)
def test_each_symptom_gives_one_warning_that_names_a_setting(steps, setting):
    assert [setting in text for text in diagnose(steps).values()] == [True] * bool(setting)
