import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.logs import write_lines

ROOT = Path(__file__).parents[2]
MANUAL = "".join((ROOT / "docs" / page).read_text() for page in ("prompts.md", "envs.md"))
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


def save(name):
    """Writes the file that the manual gives under this name."""
    Path(name).write_text(re.search(rf"(?s)as `{name}`:\n\n```\w+\n(.*?)```", MANUAL)[1])


def test_the_manuals_env_trains_and_improves(home, mine):
    for name in ("mine/corridor.py", "mine/recipe/corridor.yaml"):
        save(name)
    home.command("train_recipe", "--config-dir", "mine", "+recipe=corridor", "run.name=r")
    scores = home.summary("r")["evaluation"]["held_out"]
    assert scores["trained"]["ci95"][0] > max(scores[k]["ci95"][1] for k in ("base", "random"))
    assert "open exactly as" not in home.output


def test_the_manuals_trl_script_runs_with_only_the_trainers_lines_changed(home, mine):
    start, _trl, ours = re.findall(r"(?s)```python\n(.*?)```", MANUAL)[:3]
    smaller = ours.replace("steps=20", "steps=1").replace('"own_grpo",', '"own_grpo", SMALLER + ')
    script = {"__name__": "__main__"}
    script["SMALLER"] = [
        f"home={home.path}",
        "rollout.groups=1",
        "evaluation={proxy_size:2,held_out_size:4}",
    ]
    exec(start + smaller, script)
    summary = script["result"].summary
    assert summary["splits"]["held_out"] == 128
    assert summary["splits"]["train"] + summary["splits"]["proxy"] == 900 - 128
    for model in ("trained", "base"):
        score = summary["evaluation"]["held_out"][model]
        correct, number = (score["parts"][name]["mean"] for name in ("correct", "only_a_number"))
        assert (score["n"], score["mean"]) == (4, pytest.approx(correct + 0.2 * number))
    messages = script["result"].episodes()["turns"][0][0]["messages"]
    assert [m["role"] for m in messages] == ["system", *["user", "assistant"] * 2]


def test_the_manuals_rewards_train_and_a_model_that_learned_nothing_says_so_first(home, mine):
    save("rewards.py")
    rows = [{"prompt": f"What is {n} + 9?", "answer": "none"} for n in range(100)]
    write_lines(Path("sums.jsonl"), rows)
    command = re.search(r"(?s)flows.train_recipe (\+recipe=own_grpo env=prompts.*?)\n\n", MANUAL)[1]
    given = shlex.split(command.replace("\\\n", ""))
    said = home.command("train_recipe", *given, *SMALL, "agent.max_new_tokens=3")
    assert said.startswith("unchanged the model equals its base")
    assert "no group's rewards differ" in said and "replies were cut off" in said
    summary = home.summary("r")
    parts = summary["evaluation"]["held_out"]["trained"]["parts"]
    assert {name: part["mean"] for name, part in parts.items()} == {"exact": 0, "brief": 1}
    assert home.curve(summary, "rewards/brief") == [(1, 1), (2, 1)]
    assert summary["registered"]["verdict"].startswith("it equals its base")
    assert "trust_code" in home.command("evaluate", "source=r", status=1)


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
    assert "4 of 4 episodes failed" in said and "return int(reply)" in said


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


SETTINGS = "defaults:\n  - override /model: tiny\ntrain: {steps: 7}  # Café\n"


@pytest.mark.parametrize(
    ("name", "top", "encoding"),
    [
        ("own.yaml", "", "utf-8"),
        ("own.yaml", "# @package _global_\n", "utf-8-sig"),
        ("own.yaml", "---\n# @package _global_\n", "utf-8"),
        ("own.yaml", "# My recipe.\n\n# @package _global_\r\n", "utf-8"),
        ("own.yml", "#@package _global_\n", "utf-16"),
    ],
)
def test_a_users_recipe_takes_effect_however_its_first_lines_are_written(
    home, mine, name, top, encoding
):
    (mine / "recipe" / name).write_text(top + SETTINGS, encoding)
    printed = home.command("train_recipe", "--config-dir=mine", "+recipe=own", "--cfg", "job")
    assert (yaml.safe_load(printed)["train"]["steps"], "layers: 3" in printed) == (7, True)


def test_a_users_model_file_may_have_its_header_after_a_comment(home, mine):
    (mine / "model").mkdir()
    (mine / "model" / "big.yaml").write_text("# Mine.\n# @package _global_\nmodel: {path: a/b}\n")
    given = "--config-dir=mine", "+recipe=sokoban_grpo", "model=big", "--cfg", "job"
    assert "path: a/b" in home.command("train_recipe", *given)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            "defaults: [tool_agent_sft]\nrollout: {groups: 3}",
            "own.yaml: rollout.groups: that is for",
        ),
        (
            "defaults: [tool_agent_sft]\nloss: {entropy: 0.15}",
            "own.yaml: loss.entropy: that is for",
        ),
        (
            "collect: {tasks: 3}",
            "own.yaml: collect.tasks: a recipe that trains on its own rollouts",
        ),
        (
            "phases: {a: {recipe: tool_agent_sft, rounds: 2}}",
            "phases.a.rounds: that can be set only",
        ),
        ("phases: {a: {}, b: {model: tiny}}", "phases.b: a phase trains the model that the one"),
        ("phases: {a: {train: {stpes: 1}}}", "phases.a: train.stpes: unknown setting"),
        ("phases: {a: tool_agent_sft}", "as in {recipe: tool_agent_sft}"),
        ("phases: [a, b]", "give each a one-word name"),
    ],
)
def test_a_setting_that_would_have_no_effect_is_refused(home, mine, text, said):
    (mine / "recipe" / "own.yaml").write_text(text)
    assert said in home.command("train_recipe", "--config-dir=mine", "+recipe=own", status=1)


def test_the_narrower_a_setting_of_a_phase_is_the_more_it_counts(home, mine):
    (mine / "recipe" / "own.yaml").write_text(
        "defaults: [{override /model: tiny}]\n"
        "train: {steps: 5, max_grad_norm: 2, weight_decay: 0.5}\n"
        "rollout: {groups: 3}\n"
        "phases:\n"
        "  a: {recipe: tool_agent_sft, loss: dpo, filter: pairs, train: {steps: 6}}\n"
        "  b: {recipe: tool_agent_grpo, train: {max_grad_norm: 3, weight_decay: 0.6}}\n"
    )
    given = "train.weight_decay=0.7", "phases.b.seed=8", "seed=9", "phases.b.advantage=rloo"
    printed = home.command("train_recipe", "--config-dir=mine", "+recipe=own", *given, "-c", "job")
    a, b = yaml.safe_load(printed)["phases"].values()
    keys = "steps", "max_grad_norm", "weight_decay", "lr"
    assert [[phase["train"][key] for key in keys] for phase in (a, b)] == [
        [6, 2, 0.7, 1e-3],
        [5, 3, 0.7, 1e-4],
    ]
    assert (a["seed"], b["seed"], b["rollout"]["groups"], "rollout" in a) == (9, 8, 3, False)
    assert a["loss"]["_target_"].endswith("Dpo") and b["advantage"]["_target_"].endswith("rloo")


def test_epochs_in_a_users_recipe_set_the_length(home, mine):
    (mine / "recipe" / "own.yaml").write_text("defaults: [tool_agent_sft]\ntrain: {epochs: 3}")
    for more, steps in (([], None), (["train.steps=7"], 7)):
        printed = home.command(
            "train_recipe", "--config-dir=mine", "+recipe=own", *more, "-c", "job"
        )
        assert yaml.safe_load(printed)["train"]["steps"] == steps


@pytest.mark.parametrize(
    ("given", "said", "status"),
    [
        (
            "+recipe=from_logs input=a collect.tasks=5",
            "collect.tasks=5: with the other settings",
            0,
        ),
        ("+recipe=from_logs input=a sampler=vllm", "sampler=vllm: with the other settings", 0),
        ("+recipe=tool_agent_sft train.beta=0.2", "a setting of DPO, and is not used", 0),
        ("+recipe=team_grpo roles.writer.settings.rounds=2", "settings.rounds is not used", 0),
        ("+recipe=from_logs input=a loss=policy_gradient train.method=dpo", "different losses", 1),
        ("+recipe=tool_agent_sft_grpo train.method=dpo", "name the phase", 1),
        ("+recipe=tool_agent_sft_grpo filter=top_p", "for one phase alone", 1),
    ],
)
def test_a_setting_that_does_not_fit_the_others_is_pointed_out(home, given, said, status):
    assert said in home.command("train_recipe", *given.split(), "-c", "job", status=status)


def test_a_second_config_folder_runs_its_own_module_of_the_same_name(home, mine):
    for number in (1, 2):
        (folder := mine / str(number)).mkdir()
        (folder / "twin.py").write_text(
            "from components.judges import OutcomeJudge\n"
            f"class J(OutcomeJudge): twin: int = {number}"
        )
        given = f"--config-dir={folder}", "+recipe=sokoban_grpo", "judge._target_=twin.J"
        assert f"twin: {number}" in home.command("train_recipe", *given, "-c", "job")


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
