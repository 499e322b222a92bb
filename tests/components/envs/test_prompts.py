"""Rows as people save them, their splits, and reward functions as TRL users write them."""

import asyncio
import gzip
import json
import random
import threading
from collections import Counter

import pytest
from trl.rewards import get_soft_overlong_punishment

from components.agents import POLICY, ChatModel, Reply
from components.agents.play import play_batch
from components.agents.prompts import PromptAgent
from components.common.errors import RollforgeError
from components.common.messages import prompt_id
from components.envs import Env, Problem, splits
from components.envs.listing import split_of
from components.envs.prompts import PromptsEnv
from components.envs.rows import RowsEnv
from components.envs.tools import OwnTasksEnv
from components.envs.tools.task import Task
from components.evaluation.statistics import details
from components.judges.llm_helpers import episode_as_json
from components.types import Completion
from tests.logs import say, write_lines

CALLS = []
MEETING = threading.Barrier(8, timeout=30)
overlong = get_soft_overlong_punishment(max_completion_len=4, soft_punish_cache=2)


def exact(reply, row):
    return float(reply == row["answer"])


def recorded(prompts, completions, answer, **others):
    CALLS.append((prompts, completions, answer, others))
    return [1.0] * len(completions)


async def only_for_sums(completions, kind):
    return [2.0 if own == "sum" else None for own in kind]


def fragile(completions, **_):
    return [float("nan") if text == "1" else 1 / int(text) for text in completions]


def meets(reply, row):
    return MEETING.wait()


def scaled(completions, factor, **_):
    return [factor] * len(completions)


class Counting(ChatModel):
    """Replies with the episode's index in its group, in three tokens."""

    def __init__(self):
        super().__init__()
        self.queries = []

    async def generate(self, query):
        self.queries.append((self.group, query))
        text = str(sum(group == self.group for group, _ in self.queries) - 1)
        return Reply(say("assistant", text), (1,), Completion((7, 8, 9), (0.0,) * 3, "stop"))


def env_of(path, *rewards, **settings):
    named = [f"{__name__}.{r}" if isinstance(r, str) and "." not in r else r for r in rewards]
    return PromptsEnv(data=str(path), rewards=named or [f"{__name__}.exact"], **settings)


@pytest.fixture
def play(tmp_path):
    def run(rows, *rewards, episodes=2, **settings):
        env, run.model = (
            env_of(write_lines(tmp_path / "a.jsonl", rows), *rewards, **settings),
            Counting(),
        )
        batch = play_batch(
            PromptAgent(), env, env.all_problems(), {POLICY: run.model}, episodes, 0, 5
        )
        return asyncio.run(batch)[0]

    return run


def test_a_reward_gets_what_trl_gives_it_and_the_model_gets_the_whole_chat(play):
    chat = [say("system", "Mine"), say("user", "1+1?"), say("assistant", "2"), say("user", "2+2?")]
    tools = [{"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}]
    CALLS.clear()
    rows = [{"prompt": chat, "Answer": 4, "tools": tools}, {"prompt": "Text", "Answer": 5, "n": 1}]
    episodes = play(rows, "recorded", system_prompt="Shared")
    first, second = sorted(CALLS, key=lambda call: call[2])
    assert first[:3] == ([chat] * 2, [[say("assistant", "0")], [say("assistant", "1")]], [4, 4])
    assert second[:3] == (["Text"] * 2, ["0", "1"], [5, 5])
    assert (first[3]["n"], first[3]["completion_ids"]) == ([None] * 2, [[7, 8, 9]] * 2)
    assert first[3]["trainer_state"].global_step == 5
    asked = [(query.messages, query.tools) for _, query in play.model.queries[::2]]
    assert asked == [(chat, tools), ([say("system", "Shared"), say("user", "Text")], None)]
    assert json.loads(episode_as_json(episodes[2], 1000))["dataset_row"]["Answer"] == 5


def test_rewards_are_weighted_and_none_does_not_apply(play):
    rows = [
        {"prompt": "A", "answer": "1", "kind": "sum"},
        {"prompt": "B", "answer": "0", "kind": "x"},
    ]
    episodes = play(rows, "exact", "only_for_sums", reward_weights=[1, 0.25])
    assert [episode.env_return for episode in episodes] == [0.5, 1.5, 1, 0]
    parts = details(episodes, False)["parts"]
    assert {name: (s["mean"], s["n"]) for name, s in parts.items()} == {
        "exact": (0.5, 4),
        "only_for_sums": (2, 2),
    }
    assert [e.end_reason for e in play(rows, "only_for_sums")] == ["done"] * 2 + ["bad_reward"] * 2


def test_trls_own_rewards_work_by_name_as_objects_and_from_their_makers(play):
    maker = {"_target_": "trl.rewards.get_soft_overlong_punishment"}
    maker |= {"max_completion_len": 5, "soft_punish_cache": 4}
    bound = {"_target_": f"{__name__}.scaled", "factor": 3}
    rewards = "trl.rewards.think_format_reward", "overlong", maker, bound
    (episode,) = play([{"prompt": [say("user", "Hi")]}], *rewards, episodes=1)
    assert list(episode.reward_parts.values()) == [0, -0.5, -0.5, 3]


def logged(function):
    return lambda *args, **kwargs: function(*args, **kwargs)


wrapped_batch, wrapped_one = logged(only_for_sums), logged(exact)


def test_a_decorator_may_hide_either_signature(play):
    episodes = play([{"prompt": "A", "answer": "1", "kind": "sum"}], "wrapped_batch", "wrapped_one")
    assert [episode.env_return for episode in episodes] == [2, 3]


def test_a_question_that_is_tested_is_not_trained_on_under_another_row_id(tmp_path):
    rows = [{"id": n, "question": f"Why {n % 100}?"} for n in range(300)]
    data = write_lines(tmp_path / "data.jsonl", rows[:200])
    test = write_lines(tmp_path / "test.jsonl", rows[200:220])
    for env in (RowsEnv(data=str(data)), RowsEnv(data=str(data), test_data=str(test))):
        asked = {
            s: {env.row(p)["question"] for p in own} for s, own in env.listing.problems.items()
        }
        assert not asked["train"] & (asked["held_out"] | asked["proxy"])
    assert env.listing.overlap["train/held_out"] > 20
    unnamed = write_lines(tmp_path / "other.jsonl", [{"city": n} for n in range(50)])
    assert "Set env.column" in RowsEnv(data=str(unnamed)).warnings()[0]


def test_one_bad_reply_in_a_group_loses_only_itself(play):
    episodes = play([{"prompt": "A"}], "fragile", episodes=4)
    assert [e.end_reason for e in episodes] == ["exception", "bad_reward", "done", "done"]
    assert "1 / int(text)" in episodes[0].error and "after the reply '0'" in episodes[0].error


def test_sync_rewards_run_at_the_same_time(play):
    episodes = play([{"prompt": "A"}, {"prompt": "B"}], "meets", episodes=4)
    assert sorted(episode.env_return for episode in episodes) == list(range(8))


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"rewards": ["math.sqrt"]}, "is no reward function"),
        ({"rewards": ["math.pi"]}, "is not a function"),
        ({"rewards": [f"{__name__}.exact"], "reward_weights": [1, 2]}, "must have 1 numbers"),
        ({}, "name the reward functions"),
    ],
)
def test_a_wrong_reward_is_refused_with_the_config(settings, said):
    with pytest.raises(ValueError, match=said):
        PromptsEnv(data="a.jsonl", **settings)


def numbered(numbers):
    return [{"prompt": f"Say {number}", "answer": str(number)} for number in numbers]


def ids(env, split):
    return {problem.id for problem in env.listing.problems[split]}


def test_a_users_splits_are_kept_and_every_other_row_is_trained_on(tmp_path):
    data = write_lines(tmp_path / "data.jsonl", numbered(range(200)))
    (test := tmp_path / "test.csv").write_text(
        "Answer,PROMPT\n" + "".join(f"{n},Say {n}\n" for n in range(195, 215))
    )
    validation = write_lines(tmp_path / "validation.jsonl", numbered(range(213, 223)))
    env = env_of(data, test_data=str(test), validation_data=str(validation))
    overlap = {"train/held_out": 5, "proxy/held_out": 2}
    assert env.listing.counts() == {"train": 195, "proxy": 8, "held_out": 20, "overlap": overlap}
    assert "5 train problems are also held_out" in env.listing.warnings()[1]

    plain, tested = env_of(data), env_of(data, test_data=str(validation))
    assert ids(tested, "train") == ids(plain, "train") | ids(plain, "held_out")
    hashed = [Problem(prompt_id(row["prompt"]), "") for row in numbered(range(200))]
    assert ids(plain, "held_out") == {p.id for p in hashed if split_of(p) == "held_out"}


@pytest.mark.parametrize("prompts", [50, 1])
def test_rows_with_one_prompt_are_different_problems(tmp_path, prompts):
    rows = [{"prompt": f"Guess {n % prompts}", "answer": n} for n in range(1000)]
    env = env_of(write_lines(tmp_path / "a.jsonl", [*rows, rows[0]]))
    assert sum(map(len, env.listing.problems.values())) == 1000
    assert all(env.listing.problems.values())
    assert "1 of 1001 rows repeat another" in env.warnings()[0]
    assert ("have the prompt of a training row" in env.warnings()[-1]) == (prompts == 1)


@pytest.mark.parametrize("seed", range(5))
def test_an_epoch_plays_every_row_and_a_step_looks_only_at_its_own(tmp_path, seed, monkeypatch):
    rng = random.Random(seed)
    env = env_of(write_lines(tmp_path / "a.jsonl", numbered(range(rng.randrange(50, 300)))))
    count, train, looked = rng.randrange(1, 20), ids(env, "train"), []
    monkeypatch.setattr(PromptsEnv, "admits", lambda _, problem, step: not looked.append(step))
    steps = range(1, 1 - (-len(train) // count))
    batches = [splits.training_problems(env, count, seed, step) for step in steps]
    assert {problem.id for batch in batches for problem in batch} == train
    assert {len(set(batch)) for batch in batches} == set(Counter(looked).values()) == {count}
    assert splits.training_problems(env, 20, seed, 100) != splits.training_problems(
        env, 20, seed + 1, 100
    )


class Listed(Env):
    max_turns: int = 1

    def instructions(self):
        return ""

    def start(self, problem):
        raise NotImplementedError

    def problems_of(self, split):
        numbers = {"train": range(50), "proxy": range(50, 60), "held_out": range(60, 80)}[split]
        return [Problem(str(number), "") for number in numbers]


class Drawn(Listed):
    own_splits = True

    def problems_of(self, split):
        return None

    def all_problems(self):
        return [Problem(str(number), "") for number in range(80)]

    def draw_from(self, split, rng):
        return rng.choice(Listed().problems_of(split))


@pytest.mark.parametrize("env", [Listed(), Drawn()])
def test_an_envs_own_splits_are_kept_apart(env):
    assert {int(p.id) for p in splits.training_problems(env, 100, 0, 1)} == set(range(50))
    assert {int(p.id) for p in splits.bank(env, "held_out", 100)} == set(range(60, 80))


def test_prompts_come_from_a_zipped_table_a_text_file_and_a_cell_of_json(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(
        gzip.compress(b"Prompt;Answer\r\nSay 1;1\r\n\r\nSay 2;2\r\n")
    )
    (tmp_path / "a.TXT").write_text("Say 1\r\n\r\nSay 2\r\n", "utf-16")
    (tmp_path / "chats.tsv").write_text(
        "prompt\n" + "".join(json.dumps([say("user", f"Say {n}")]) + "\n" for n in (1, 2))
    )
    for name in ("a.csv.gz", "a.TXT", "chats.tsv"):
        env = env_of(tmp_path / name)
        chats = [env.chat(env.row(problem)) for problem in env.all_problems()]
        assert chats == [[say("user", "Say 1")], [say("user", "Say 2")]]


def test_rows_for_an_agent_need_no_prompt_even_under_a_title(tmp_path):
    (tmp_path / "a.csv").write_text("Orders, March\n\nCity;Count;Note\nOslo;2;a\nLima;3;b\n")
    env = RowsEnv(data=str(tmp_path / "a.csv"))
    assert [env.row(problem)["city"] for problem in env.all_problems()] == ["Oslo", "Lima"]


def test_tool_tasks_may_be_a_table(tmp_path):
    (tmp_path / "a.csv").write_text(
        "Prompt,Answer,Keywords,city\nSum?,007,\"['a', 'b c']\",Oslo\nWhy?,,so,\n"
    )
    tasks = map(Task.of, OwnTasksEnv(tasks=str(tmp_path / "a.csv")).all_problems())
    assert [(t.prompt, t.answer, t.keywords, t.data) for t in tasks] == [
        ("Sum?", "007", ["a", "b c"], {"city": "Oslo"}),
        ("Why?", None, ["so"], {}),
    ]


@pytest.mark.parametrize(
    ("prompt", "said"),
    [
        ([say("user", "Hi"), say("assistant", "Hello")], "ends with a reply"),
        ([{"role": "user", "content": [{"type": "image"}, "What?"]}], "a part of type image"),
        ([], "prompt is empty"),
    ],
)
def test_a_chat_that_cannot_be_played_is_refused_at_its_line(tmp_path, prompt, said):
    with pytest.raises(RollforgeError, match=f"a.jsonl:1: .*{said}"):
        env_of(write_lines(tmp_path / "a.jsonl", [{"prompt": prompt}])).all_problems()
