"""The methods and the baselines, as a user runs them."""

import json

import pytest

from components.common.errors import RollforgeError
from components.io.files import read_json
from components.io.store import read_manifest
from flows.cli.recipes import configure
from tests.flows.home import SMALL, Home
from tests.flows.test_every_recipe import last_weights
from tests.logs import write_lines

DISTILL = ["+recipe=sokoban_distill", *SMALL[1:]]
STRICT = """
from components.common.errors import RollforgeError
from components.envs.sokoban import SokobanEnv

class Strict(SokobanEnv):
    def random_reply(self, rng):
        raise RollforgeError("no blind replies")
"""


def test_refills_and_returning_problems_do_not_depend_on_where_a_run_was_saved(
    home, tmp_path, capsys
):
    methods = ["advantage=maxrl", "loss=gspo", "loss.uniform=0.01", "train.minibatch_episodes=2"]
    methods += ["rollout.revisit_share=0.5", "rollout.max_refills=2", "evaluation.held_out=false"]
    first = home.train("a", *methods, "train.steps=2")
    assert read_json(home.checkpoints("a")[2] / "progress.json")["waiting"]
    resumed = home.train("a", *methods)  # It reads the queue from the checkpoint.
    assert [value for _, value in home.curve(resumed, "rollout/revisited")] == [0, 1, 1, 1]
    assert max(value for _, value in home.curve(first, "rollout/groups")) > 2
    # No filter is set, so only the refills can have dropped the tied groups.
    groups, kept = (home.curve(resumed, key) for key in ("rollout/groups", "filter/kept_share"))
    assert all(round(n * share) <= 2 for (_, n), (_, share) in zip(groups, kept, strict=True))

    unbroken = Home(tmp_path / "unbroken", capsys)
    unbroken.train("a", *methods, "checkpoints.every_steps=4")
    assert last_weights(unbroken, "a") == last_weights(home, "a")


def test_a_student_comes_closer_to_a_teacher_that_is_a_run(home):
    home.train("teacher", "train.lr=0.1", "rollout.groups=8", "evaluation.held_out=false")
    own = ["seed=1", "train.steps=12", "train.lr=0.03", "checkpoints.every_steps=12", "run.name=a"]
    output = home.command("train_recipe", *DISTILL, "teacher=teacher", *own)
    assert "nothing to learn" not in output
    assert "may play this env badly" not in output
    gaps = [value for _, value in home.curve(home.summary("a"), "teacher/reverse_kl")]
    assert sum(gaps[-3:]) < sum(gaps[:3]) / 3
    assert [*home.lineage("a").values()].count("model") == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "this recipe needs a teacher"),
        (["teacher=nobody"], "teacher=nobody: no such folder, or run"),
        (["teacher.source=a/b", "teacher.tokenizer=c/d"], "is for a teacher that is a server"),
        (["teacher='http://me:key@127.0.0.1:1'"], "give its key in VLLM_API_KEY"),
    ],
)
def test_a_wrong_teacher_is_refused(arguments, message, tmp_path):
    with pytest.raises(RollforgeError, match=message):
        configure([*DISTILL, *arguments, f"home={tmp_path}"])


def test_the_report_says_that_a_model_does_not_beat_the_best_constant_reply(home, tmp_path):
    rows = [{"prompt": f"Is {n} not a multiple of 4?", "yes": n % 4 > 0} for n in range(200)]
    (own := tmp_path / "own").mkdir()
    (own / "guessing.py").write_text(
        "def right(reply, row):\n    return float((reply < 'a') == row['yes'])\n"
    )
    task = [
        "+recipe=own_grpo",
        "env=prompts",
        f"env.data={write_lines(tmp_path / 'r.jsonl', rows)}",
    ]
    task += [f"--config-dir={own}", "env.rewards=[guessing.right]", "agent.max_new_tokens=1"]
    output = home.command("train_recipe", *task, *SMALL[1:3], "train.steps=2", "run.name=a")

    scores = home.summary("a")["evaluation"]["held_out"]
    stages = home.summary("a")["stages"]
    bank = [stage["digest"] for stage in stages if stage["name"] == "bank"][-1]
    problems = read_json(home.path / "store" / "bank" / bank / "bank.json")["problems"]
    share = sum(json.loads(problem["text"])["yes"] for problem in problems) / len(problems)
    assert (scores["constant"]["mean"], scores["lookup"]) == (pytest.approx(share), None)
    assert scores["constant"]["reply"] < "a"
    for text in (output, (home.run("a") / "report.html").read_text()):
        assert "does not beat the constant policy" in text


@pytest.mark.parametrize(
    ("recipe", "uniform"),
    [("sokoban_grpo", 0.02), ("sokoban_gigpo", 0.02), ("sokoban_ragen", 0), ("own_grpo", 0)],
)
def test_only_the_recipes_that_were_tuned_take_the_tuned_settings(recipe, uniform):
    config = configure([f"+recipe={recipe}", "env=sokoban", "model=tiny"])
    assert config.first.loss["uniform"] == uniform


def test_the_lookup_table_has_the_votes_of_the_run_that_was_resumed(home):
    wide = "rollout.groups=16", "evaluation.held_out=false"
    home.train("a", *wide, "train.steps=2")
    summary = home.train("b", wide[0], "resume_from=a", "train.lr=0.01")
    scores = home.path / "store" / "scores"
    read = {parent for folder in scores.iterdir() for parent in read_manifest(folder).parents}
    kept = {folder.name for folder in (home.path / "store" / "episodes").iterdir()}
    assert len(kept) == 2 and kept <= read
    assert summary["evaluation"]["held_out"]["lookup"]["n"] == 24


def test_a_baseline_that_the_env_refuses_does_not_cost_the_run_its_score(home, tmp_path):
    (own := tmp_path / "own").mkdir()
    (own / "strict.py").write_text(STRICT)
    summary = home.train("a", f"--config-dir={own}", "env._target_=strict.Strict")
    assert "the random baseline was not scored: no blind replies" in home.output
    scores = summary["evaluation"]["held_out"]
    assert (scores["random"], scores["trained"]["n"], scores["constant"]["n"]) == (None, 24, 24)
