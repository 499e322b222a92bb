import random

import gymnasium
import pytest
from gymnasium import spaces

from components.envs import Problem
from components.envs.gym import FrozenLakeEnv, GymEnv
from components.envs.prompts import PromptsEnv
from components.errors import RollforgeError
from tasks import fingerprints
from tasks.trust import check_stored_targets
from tests.logs import write_lines


class Echo(gymnasium.Env):
    action_space = observation_space = spaces.Text(3)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return "abc", {}

    def step(self, action):
        return "abc", 0.0, True, False, {"is_success": action == "abc"}


gymnasium.register("Echo-v0", Echo)


def length(reply, row):
    return len(reply)


def prompts(data, **settings):
    return PromptsEnv(data=str(data), reward=f"{__name__}.length", **settings)


def test_frozenlake_is_played_by_gymnasiums_rules():
    game = FrozenLakeEnv(size=3).start(Problem("", "FSF/FHF/FFG"))
    assert game.observe() == "_P_\n_H_\n__G"
    steps = [game.act(move) for move in ("Right", "Down", "Down")]
    assert [(s.reward, s.done, s.success) for s in steps[1:]] == [
        (0, False, False),
        (1, True, True),
    ]
    fallen = FrozenLakeEnv(size=3).start(Problem("", "FSF/FHF/FFG")).act("Down")
    assert (fallen.done, fallen.success) == (True, False)


def test_every_drawn_lake_can_be_crossed():
    env, rng = FrozenLakeEnv(holes=0.5), random.Random(0)
    for _ in range(50):
        text = env.draw(rng).text
        cells = {(y, x): c for y, row in enumerate(text.split("/")) for x, c in enumerate(row)}
        reached = {at for at, cell in cells.items() if cell == "S"}
        for _ in cells:
            near = {
                (y + a, x + b) for y, x in reached for a, b in ((0, 1), (1, 0), (0, -1), (-1, 0))
            }
            reached |= {at for at in near if cells.get(at, "H") != "H"}
        assert any(cells[at] == "G" for at in reached)


def test_text_actions_are_checked_and_a_fixed_start_is_pointed_out():
    env = GymEnv(id="Echo-v0")
    game = env.start(Problem("", "1"))
    assert (env.choices(), env.has_baseline(), game.act("too long").valid) == (None, False, False)
    assert game.act(" abc\n").success
    assert "not new to the model" in env.warnings()[0]
    assert "raise env.success_above" in GymEnv(id="CartPole-v1", success_above=1).warnings()[0]
    assert GymEnv(id="CartPole-v1", success_above=19).warnings() == FrozenLakeEnv().warnings() == []


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"id": "Pendulum-v1"}, "not discrete or text"),
        ({"id": "CartPole-v1", "actions": ["a", "a"]}, "2 distinct names"),
        ({"id": "CartPole-v1", "observation": "ansi"}, "no ansi rendering"),
        ({"id": "FrozenLake-v1", "options": {"map_name": "5x5"}}, "KeyError"),
        ({"id": "CartPol-v1"}, "Did you mean"),
    ],
)
def test_a_gym_env_that_cannot_be_played_is_refused(settings, said):
    with pytest.raises((ValueError, RollforgeError), match=said):
        GymEnv(**settings)


@pytest.mark.parametrize(
    ("kind", "named"),
    [
        ("gym.GymEnv", {"id": "module:Env-v0"}),
        ("prompts.PromptsEnv", {"reward": "module.function"}),
        ("tools.OwnTasksEnv", {"tools": ["module.function"]}),
        ("tools.OwnTasksEnv", {"check": "module.function"}),
    ],
)
def test_a_stored_env_imports_nothing_untrusted(kind, named):
    env = {"_target_": f"components.envs.{kind}"}
    check_stored_targets({"env": env}, "m")
    with pytest.raises(RollforgeError, match="trust_code"):
        check_stored_targets({"env": env | named}, "m")


def test_a_change_to_a_file_that_a_users_code_imports_changes_its_digest(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_reward.py").write_text("import numpy\nfrom my_helper import LIMIT")
    digests = set()
    for limit in (1, 2):
        (tmp_path / "my_helper.py").write_text(f"LIMIT = {limit}")
        fingerprints._read.cache_clear()
        digests.add(fingerprints.code_digest("my_reward"))
    assert len(digests) == 2


def test_prompts_are_the_same_from_json_csv_and_a_datasets_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    rows = [{"prompt": f"Say {n}", "n": n} for n in range(5)]
    (folder := tmp_path / "set").mkdir()
    (table := tmp_path / "a.csv").write_text(
        "prompt,n\n" + "".join(f"Say {n},{n}\n" for n in range(5))
    )
    sources = write_lines(folder / "train.jsonl", rows), table, folder
    first, *others = [prompts(source).all_problems() for source in sources]
    assert (len(first), others) == (5, [first, first])
    assert prompts(table).start(first[0]).act("ab").reward == 2
    with pytest.raises(RollforgeError, match="jsonl:1: it has no question; set env"):
        prompts(sources[0], column="question").all_problems()
    with pytest.raises(RollforgeError, match="no such file"):
        prompts(tmp_path / "gone.jsonl").all_problems()
