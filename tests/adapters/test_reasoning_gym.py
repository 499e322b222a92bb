import ast
import random
import sys

import pytest
import reasoning_gym

from components.common.errors import RollforgeError
from components.envs import splits
from components.envs.reasoning_gym import ReasoningGymEnv
from tests.adapters.support import play, shown


def item_of(problem):
    return ast.literal_eval(problem.text)


@pytest.mark.parametrize(
    "task", ["gcd", "spell_backward", "arc_agi", "knights_knaves", "word_sorting", "countdown"]
)
def test_a_reply_gets_the_score_that_the_library_gives_its_own_item(task):
    env = ReasoningGymEnv(task=task, options={"size": 50})
    dataset = reasoning_gym.create_dataset(task, seed=0, size=50)
    problem, item = env.draw(random.Random(0)), dataset[random.Random(0).randrange(50)]
    right, padded = item["answer"], f"{item['answer']} or so"
    replies = iter([f"<answer>0</answer> No: <answer>{right}</answer>", f"Hm.</think> {padded}"])
    good, partly = sorted(
        play(env, [problem], lambda _: next(replies), episodes=2), key=lambda e: -e.env_return
    )
    assert (good.env_return, good.success, shown(good)) == (1, True, [item["question"]])
    assert partly.env_return == pytest.approx(dataset.score_answer(padded, item))


def test_an_answer_that_the_scorer_cannot_parse_is_wrong_and_no_fault():
    env = ReasoningGymEnv(task="prime_factorization")
    (episode,) = play(env, [env.draw(random.Random(0))], lambda _: "no idea")
    assert (episode.end_reason, episode.env_return, episode.turns[0].valid) == ("done", 0, False)


def test_equal_questions_have_one_id_and_so_one_split():
    env = ReasoningGymEnv(task="lcm", options={"min_value": 1, "max_value": 12})
    held_out = {item_of(p)["question"] for p in splits.bank(env, "held_out", 15)}
    steps = (splits.training_problems(env, 40, 0, step) for step in range(10))
    trained = {item_of(problem)["question"] for step in steps for problem in step}
    assert len(held_out) == 15
    assert 80 < len(trained) < 144
    assert not held_out & trained


def test_the_tags_are_asked_for_only_of_free_text():
    assert "<answer>" in ReasoningGymEnv(task="gcd").instructions()
    limited = ReasoningGymEnv(task="gcd", actions=[1, 2])
    assert (limited.instructions(), limited.choices()) == ("", ("1", "2"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"task": "gdc_"}, "env.task=gdc_: unknown task"),
        ({"task": "chain_sums"}, "did you mean chain_sum?"),
        ({"task": "gcd", "options": {"most": 3}}, "env.options of gcd: TypeError.*'most'"),
        ({"task": "gcd", "options": {"min_value": 0}}, "min_value must be positive"),
    ],
)
def test_a_bad_task_or_option_is_named(settings, message):
    with pytest.raises(RollforgeError, match=message):
        ReasoningGymEnv(**settings).check_ready()


def test_without_the_library_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "reasoning_gym.factory", None)
    with pytest.raises(RollforgeError, match=r"needs the extra.*\[reasoning-gym\]"):
        ReasoningGymEnv(task="gcd").check_ready()
