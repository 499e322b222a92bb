import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.logs import write_lines

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs" / "own-task.md").read_text()
SMALL = [
    *("model=tiny", "model.scratch={layers:1,width:16,heads:2}", "train.steps=2", "filter=none"),
    *("rollout={groups:2,group_size:2}", "evaluation={proxy_size:2,held_out_size:4}", "run.name=r"),
]


@pytest.fixture
def mine(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine" / "recipe").mkdir(parents=True)
    return tmp_path / "mine"


def test_the_manuals_env_trains_and_improves(home, mine):
    for language, name in (("python", "corridor.py"), ("yaml", "recipe/corridor.yaml")):
        (mine / name).write_text(re.search(rf"(?s)```{language}\n(.*?)```", MANUAL)[1])
    home.command("train_recipe", "--config-dir", "mine", "+recipe=corridor", "run.name=r")
    scores = home.summary("r")["evaluation"]["held_out"]
    assert scores["trained"]["ci95"][0] > max(scores[k]["ci95"][1] for k in ("base", "random"))


def test_prompts_are_scored_by_the_users_function_and_judged_by_their_judge(home, mine):
    (mine / "own_rewards.py").write_text(
        "from components.judges import Judge\n"
        "def half(reply, row): return row['n'] / 2\n"
        "def broken(reply, row): return int(reply)\n"
        "class Long(Judge):\n"
        "    def score(self, group):\n"
        "        return [{'reward': len(e.messages[-1]['content'].encode())} for e in group]\n"
    )
    write_lines(mine / "sums.jsonl", [{"prompt": f"Say {n}", "n": 1} for n in range(60)])
    given = ["--config-dir=mine", "+recipe=own_grpo", "env=prompts", "env.data=mine/sums.jsonl"]
    given += [*SMALL, "agent.max_new_tokens=3"]
    home.command(
        "train_recipe", *given, "env.reward=own_rewards.half", "judge._target_=own_rewards.Long"
    )
    summary = home.summary("r")
    scores = summary["evaluation"]["held_out"]
    assert (scores["trained"]["metric"], scores["trained"]["mean"]) == ("reward", 0.5)
    assert scores["random"] is None
    assert summary["registered"]["name"] == "own_grpo-mine-sums"
    assert home.curve(summary, "judge/reward")[0][1] > 1
    said = home.command("train_recipe", *given, "env.reward=own_rewards.broken", status=1)
    assert "own_rewards.broken failed on the reply" in said


@pytest.mark.parametrize(
    "recipe",
    [
        ["+recipe=frozenlake_grpo"],
        ["+recipe=own_grpo", "env=gym", "env.id=Blackjack-v1", "env.actions=[Stick,Hit]"],
    ],
)
def test_a_gymnasium_env_trains_and_is_scored_beside_a_random_policy(home, recipe):
    home.command("train_recipe", *recipe, *SMALL)
    assert home.summary("r")["evaluation"]["held_out"]["random"]["n"] == 4
    home.command("evaluate", "source=r", "evaluation.held_out_size=4", "run.name=e")
    assert home.summary("e")["score"] == home.summary("r")["evaluation"]["held_out"]["trained"]


@pytest.mark.parametrize(
    ("file", "text", "said"),
    [
        ("recipe/sokoban_grpo.yaml", "", "rename yours"),
        ("recipe/own.yaml", "a: [", "own.yaml"),
        ("recipe/own.yaml", "# @package _global_\nenv: {_target_: nowhere.Env}", "cannot import"),
    ],
)
def test_a_bad_config_folder_is_refused(home, mine, file, text, said):
    (mine / file).write_text(text)
    assert said in home.command("train_recipe", "--config-dir=mine", "+recipe=own", status=1)


def test_own_grpo_asks_for_an_env(home):
    assert "add env=prompts" in home.command("train_recipe", "+recipe=own_grpo", status=1)


def test_python_m_points_to_the_command_that_a_users_tasks_file_cannot_hide(tmp_path):
    (tmp_path / "tasks.py").write_text("raise SystemExit('the wrong tasks')")
    options = {"cwd": tmp_path, "capture_output": True, "text": True}
    options["env"] = os.environ | {"PYTHONPATH": str(ROOT)}
    hidden = subprocess.run([sys.executable, "-m", "flows.curate"], **options, check=False)
    assert "Run `rollforge FLOW" in hidden.stderr
    command = [Path(sys.executable).with_name("rollforge"), "curate", "input=a", "--cfg", "job"]
    assert "input: a" in subprocess.run(command, **options, check=True).stdout
