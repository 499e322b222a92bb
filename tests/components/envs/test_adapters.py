import csv
import json
import random

import gymnasium
import pytest
from datasets import Dataset, DatasetDict
from gymnasium import spaces

from components.common.errors import RollforgeError
from components.envs import Problem
from components.envs.gym import FrozenLakeEnv, GymEnv
from components.envs.prompts import PromptsEnv
from tasks.config.trust import check_stored_targets
from tasks.runtime import code
from tasks.runtime.fingerprints import Fingerprint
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
    assert (env.choices(), game.act("too long").valid) == (None, False)
    assert game.act(" abc\n").success
    assert "not new to the model" in env.warnings()[0]
    assert "raise env.success_above" in GymEnv(id="CartPole-v1", success_above=1).warnings()[0]
    assert GymEnv(id="CartPole-v1", success_above=19).warnings() == FrozenLakeEnv().warnings() == []
    assert "allow no space" in env.warnings()[1]
    assert "lower env.success_above" in GymEnv(id="CliffWalking-v1").warnings()[1]
    assert "terminal colours" in GymEnv(id="FrozenLake-v1", observation="ansi").warnings()[1]
    assert GymEnv(id="CartPole-v1", actions=["L", "R"]).instructions() == "Reply with one of: L, R."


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
        code.forget_code()
        digests.add(code.code_digest("my_reward"))
    assert len(digests) == 2


def test_prompts_are_the_same_from_json_csv_and_a_datasets_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    rows = [{"prompt": f"Say {n}", "n": str(n)} for n in range(5)]
    (folder := tmp_path / "set").mkdir()
    (table := tmp_path / "a.csv").write_text(
        "prompt,n\n" + "".join(f"Say {n},{n}\n" for n in range(5))
    )
    DatasetDict(train=Dataset.from_list(rows)).save_to_disk(tmp_path / "saved")
    sources = write_lines(folder / "train.jsonl", rows), table, folder, tmp_path / "saved"
    first, *others = [prompts(source).all_problems() for source in sources]
    assert (len(first), others) == (5, [first] * 3)
    assert all(prompts(source).files() for source in sources)
    with pytest.raises(RollforgeError, match="jsonl:1: it has no question; set env"):
        prompts(sources[0], column="question").all_problems()
    with pytest.raises(RollforgeError, match="no such file"):
        prompts(tmp_path / "gone.jsonl").all_problems()


@pytest.mark.parametrize("seed", range(12))
def test_a_tables_cells_come_back_as_they_were_written(tmp_path, seed):
    rng, cells = random.Random(seed), ["007", "NA", "", "1.50", 'a "b", c;\td', "x\ny", "é\u2028"]
    rows = [{"n": rng.choice(cells), "prompt": f"{n}{rng.choice(cells)}"} for n in range(9)]
    path = tmp_path / rng.choice(["a.csv", "a.CSV", "a.tsv"])
    with path.open("w", newline="", encoding=rng.choice(["utf-8", "utf-8-sig", "utf-16"])) as file:
        file.write(rng.choice(["", "A title\r\n\r\n"]))
        writer = csv.DictWriter(file, ["n", "prompt"], delimiter=rng.choice(",;\t"))
        writer.writeheader()
        writer.writerows(rows)
    assert [json.loads(problem.text) for problem in prompts(path).all_problems()] == rows


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("question,n\na,1\n", "csv:1: no column is named prompt"),
        ("prompt,n,n\na,1,2\n", "csv:1: two columns are named n"),
        ('prompt,n\n"a\nb",1\nc, d,2\n', "csv:4: it has 3 cells, and the header 2"),
        ('prompt,n\na,1\n"b,2\nc,3\n', "csv:3: not valid CSV"),
    ],
)
def test_a_bad_table_is_refused_at_its_line(tmp_path, text, said):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(RollforgeError, match=said):
        prompts(tmp_path / "a.csv").all_problems()


def test_a_space_after_a_comma_is_not_part_of_the_cell(tmp_path):
    (tmp_path / "a.csv").write_text('n, prompt\n1, "a, b"\n')
    assert prompts(tmp_path / "a.csv").all_problems()[0].text == '{"n": "1", "prompt": "a, b"}'


def test_a_plain_tsv_keeps_its_quotes_indents_and_long_cells(tmp_path):
    texts = ['"Hello" in French?', '"open', 'shut"', "    indented", "long" * 50_000]
    (tmp_path / "a.tsv").write_text("prompt\tn\n" + "".join(f"{text}\t1\n" for text in texts))
    env = prompts(tmp_path / "a.tsv")
    assert [env.row(problem)["prompt"] for problem in env.all_problems()] == texts


def test_a_users_gym_env_is_among_their_code():
    ours, theirs = {"_target_": "components.envs.sokoban.SokobanEnv"}, {"id": "Echo-v0"}
    theirs["_target_"] = "components.envs.gym.GymEnv"
    assert __name__ in Fingerprint(theirs).users_code()
    assert Fingerprint(ours).users_code() == {}
