import json
import re
import sys
from pathlib import Path

import pytest

from components.common.targets import build
from components.io.episodes import read_episodes
from components.models.card import read_adapter_card
from flows.cli import config_dirs, recipes
from tests.flows.home import SMALL, worked
from tests.flows.test_kills import Process
from tests.logs import write_lines
from tests.support import save_model

STEP_METRICS = [
    *(f"rollout/{name}" for name in ("solve_rate", "return", "valid_share", "entropy")),
    *(f"train/{name}" for name in ("grad_norm", "sampler_gap")),
    *(f"tokens/{side}_{kind}" for side in ("rollout", "train") for kind in ("raw", "distinct")),
    *(f"seconds/{name}" for name in ("rollout", "judge", "filter", "update")),
]


def configure(arguments):
    return recipes.configure(arguments).first


def test_a_run_leaves_a_model_a_summary_and_its_records(home):
    summary = home.train("a")
    assert (home.run("a") / ".complete").exists()
    assert (summary["format_version"], summary["status"], summary["stop_reason"]) == (
        1,
        "completed",
        None,
    )
    assert summary["steps"] == 4
    assert re.fullmatch("[0-9a-f]{64}", summary["lineage"])
    assert (Path(summary["model_path"]) / "model.safetensors").exists()
    assert json.loads((home.run("a") / "receipt.json").read_text())["differs_from_base"]
    held_out = summary["evaluation"]["held_out"]
    assert {name: score["n"] for name, score in held_out.items()} == dict.fromkeys(
        ["trained", "base", "random", "lookup", "constant"], 24
    )
    assert (summary["evaluation"]["proxy"]["n"], len(summary["evaluation"]["proxy"]["banks"])) == (
        16,
        2,
    )
    assert f"{held_out['trained']['mean']:.1%}" in home.output

    (tracked,) = home.mlflow_runs("a")
    assert (tracked.info.status, tracked.data.params["env.max_turns"]) == ("FINISHED", "3")
    for metric in STEP_METRICS:
        assert [step for step, _ in home.curve(summary, metric)] == [1, 2, 3, 4], metric
    assert tracked.data.metrics["train/sampler_gap"] < 1e-5
    assert tracked.data.metrics["tokens/train_distinct"] < tracked.data.metrics["tokens/train_raw"]

    folder = Path(tracked.info.artifact_uri.removeprefix("file://"))
    lineage = {
        r["digest"]: r for r in (json.loads(p.read_text()) for p in folder.glob("lineage/*"))
    }
    assert {stage["digest"] for stage in summary["stages"]} <= set(lineage)
    assert {parent for record in lineage.values() for parent in record["parents"]} <= set(lineage)
    sample = next(record for record in lineage.values() if record["kind"] == "episodes")
    assert len(read_episodes(Path(sample["path"]) / "episodes.parquet")) == 8

    flows, tasks = home.prefect_states("a")
    assert flows == ["Completed"]
    for name in ("rollout", "judge", "filter", "update"):
        assert tasks.count((name, "Completed")) == 4

    trained = "evaluate held-out, trained"
    stages = {("make the proxy bank", "train"), ("build the base model", "train")}
    stages |= {("train", "merge policy"), ("merge policy", "validate the model")}
    stages |= {("validate the model", trained), ("make the held-out bank", trained)}
    steps = {("rollout", "judge"), ("judge", "filter"), ("filter", "update")}
    edges, within = home.prefect_graph("a")
    assert edges >= stages | steps | {("train", "train"), ("train", "evaluate proxy")}
    assert {edge for edge in edges if {"rollout", "judge", "filter", "update"} & set(edge)} == steps
    assert within == {("train", name) for name in ("rollout", "judge", "filter", "update")}
    assert not {(b, a) for a, b in stages} & edges
    home.train("b")
    assert home.prefect_graph("b")[0] == edges - steps  # A cached run has the same graph.


def test_the_checkpoint_is_chosen_on_the_proxy_and_at_most_three_are_kept(home, monkeypatch):
    from tasks import evaluate

    real, means = evaluate.score, iter([0.5, 0.6, 0.55, 0.5, 0.5, 0.5, 0.1])  # And the base's.
    monkeypatch.setattr(evaluate, "score", lambda *given: real(*given) | {"mean": next(means)})
    summary = home.train(
        "a", "train.steps=6", "checkpoints.every_steps=1", "evaluation.held_out=false"
    )
    assert (summary["selected_step"], summary["evaluation"]["proxy"]["mean"]) == (2, 0.6)
    assert list(home.checkpoints("a")) == [2, 5, 6]
    assert len(list(home.path.glob("store/checkpoint/*"))) == 3


def test_an_exploratory_run_never_touches_the_held_out_bank(home):
    summary = home.train("a", "evaluation.held_out=false")
    assert summary["evaluation"]["held_out"] == dict.fromkeys(
        ["trained", "base", "random", "lookup", "constant"]
    )
    assert worked(summary).count("bank") == 1
    assert "not measured" in home.output


def test_a_ramp_caps_the_groups_of_the_first_steps(home):
    summary = home.train("a", "rollout.ramp=[{until_step:1,groups:1}]", "train.steps=2")
    assert home.curve(summary, "rollout/groups") == [(1, 1), (2, 2)]
    assert home.curve(summary, "filter/kept_share") == [(1, 1), (2, 1)]


def test_gigpo_logs_its_anchors(home):
    summary = home.train("a", "advantage=gigpo", "train.steps=1")
    assert home.curve(summary, "gigpo/shared_anchor_groups")[0][1] >= 2


def test_the_reference_protocol_runs_through_every_stage(home, tmp_path):
    small = [f"model.path={save_model(tmp_path / 'qwen', 'qwen2.5')}", "agent.max_new_tokens=4"]
    small += ["rollout.groups=2", "rollout.group_size=2", "train.steps=2", SMALL[-1]]
    small += ["sampler=transformers"]
    output = home.command("train_recipe", "+recipe=sokoban_ragen", "run.name=a", *small)
    summary = home.summary("a")
    assert "rank invalid output above honest failure" in output
    assert summary["validation"]["differs_from_base"]
    assert summary["evaluation"]["held_out"]["trained"]["n"] == 24
    assert home.curve(summary, "train/kl")[0] == (1, pytest.approx(0, abs=1e-10))


def test_a_four_bit_base_is_exported_with_the_rounding_that_it_was_trained_on(
    home, tmp_path, monkeypatch
):
    monkeypatch.setenv("PYTHONPATH", f"{sys.prefix}/four-bit")  # `make test` installs it there.
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    base = save_model(tmp_path / "base", hidden_size=64, head_dim=16)
    lora = ["model.lora={rank:4}", "model.four_bit=true", "train.checkpoint_activations=true"]
    settings = [f"model.path={base}", "train.lr=1e-5", "evaluation.held_out=false", "run.name=a"]
    process = Process(home, *SMALL, *lora, *settings, share=True)
    output = process.finish()
    assert process.returncode == 0, output
    receipt = home.summary("a")["validation"]
    assert receipt["gap_to_trained"] < 2e-4 < receipt["base_gap_to_trained"] / 10
    assert read_adapter_card(home.run("a") / "adapter").four_bit


def test_the_default_recipe_trains_the_real_model(home, smollm2):
    small = "train.steps=1", "filter=none", "rollout={groups:1,group_size:4}", "env.max_turns=2"
    home.command(
        "train_recipe",
        "+recipe=sokoban_grpo",
        "run.name=a",
        *small,
        "evaluation={proxy_banks:1,proxy_size:2,held_out_size:2}",
    )
    summary = home.summary("a")
    assert summary["validation"]["gap_to_trained"] < summary["validation"]["base_gap_to_trained"]
    assert home.curve(summary, "train/sampler_gap")[0][1] < 1e-4


def test_a_rehearsal_stops_restores_exports_and_estimates(home):
    home.train("a", "rehearse=true", "train.steps=500")
    summary = home.summary("a-rehearsal")
    assert worked(summary) == [
        "base",
        "bank",
        "train",
        "train",
        "proxy_evaluation",
        "merge",
        "validate",
    ]
    assert summary["evaluation"]["held_out"]["trained"] is None
    estimate = summary["estimate"]
    assert estimate["minutes"] * 60 > 500 * estimate["seconds_per_step"] > 0
    assert estimate["memory_bytes"]["host"] > 1e8 > estimate["disk_bytes"] > 0
    assert home.summary("a") is None


def test_a_group_on_the_command_line_beats_the_recipe():
    config = configure(["+recipe=sokoban_ragen", "model=tiny", "advantage=rloo", "filter=none"])
    assert (config.model.path, config.train.lr) == (None, configure(SMALL).train.lr)
    assert config.advantage == {"_target_": "components.advantages.rloo"}
    assert (
        configure(["advantage=grpo", "+recipe=sokoban_gigpo"])
        .advantage["_target_"]
        .endswith(".grpo")
    )


@pytest.mark.parametrize(
    ("text", "template"),
    [
        ("{path: a/b}", "model"),
        ("{path: a/b, chat_template: plain}", "plain"),
        ("{lora: null}", "plain"),
    ],
)
def test_a_model_that_a_yaml_file_names_keeps_its_own_chat_template(tmp_path, text, template):
    (tmp_path / "recipe").mkdir()
    (tmp_path / "recipe" / "mine.yaml").write_text(f"defaults: [sokoban_grpo]\nmodel: {text}")
    config_dirs.use([str(tmp_path)])
    try:
        assert configure(["+recipe=mine"]).model.chat_template == template
    finally:
        config_dirs.use([])


def test_another_model_keeps_its_own_chat_template_unless_told_otherwise():
    def template(*arguments):
        return configure(["+recipe=sokoban_grpo", *arguments]).model.chat_template

    assert (template(), template("model.path=a/b")) == ("plain", "model")
    assert template("model.chat_template=plain", "model.path=a/b") == "plain"


@pytest.mark.parametrize("name", ["1.10", "2024_01_15", "1e3", "true", "it's (é), [really]"])
def test_names_and_paths_stay_as_they_were_typed(name):
    config = recipes.configure(["+recipe=sokoban_grpo", f"run.name={name}", f"home={name}"])
    assert config.run.name == config.home.name == name


def test_the_reference_recipe_is_the_protocol():
    c = configure(["+recipe=sokoban_ragen"])
    assert (c.model.path, c.model.lora) == ("Qwen/Qwen2.5-3B-Instruct", None)
    assert (c.env["max_turns"], c.env["moves_per_turn"], c.env["invalid_penalty"]) == (5, 2, 0.1)
    assert (c.env["observation"], c.agent["context"], c.agent["max_new_tokens"]) == (
        "coordinates",
        "history",
        400,
    )
    assert (c.rollout.groups, c.rollout.group_size, c.rollout.temperature) == (8, 16, 1)
    assert (c.advantage["fnorm"], c.advantage["epsilon"]) == ("std", 1e-6)
    assert (c.filter["strategy"], c.filter["value"], c.filter["metric"]) == (
        "top_p",
        0.9,
        "reward_std",
    )
    assert (c.loss["clip_low"], c.loss["clip_high"], c.loss["dual_clip"]) == (0.2, 0.28, 3)
    assert (c.loss["aggregation"], c.loss["entropy"], c.loss["kl"]) == (
        "seq-mean-token-mean",
        0.001,
        0,
    )
    assert (c.train.lr_at(1), c.train.lr_at(200), c.train.weight_decay) == (1e-6, 1e-6, 0.01)
    assert (c.train.max_grad_norm, c.train.minibatch_episodes) == (1, 32)
    assert list(c.evaluation.model_dump().values()) == [0.5, 4, 64, True, 512]


@pytest.mark.parametrize("recipe", config_dirs.options("recipe"))
def test_only_the_reference_recipe_favours_garbage_or_stops_on_low_variance(recipe, tmp_path):
    rows = write_lines(tmp_path / "rows.jsonl", [{"prompt": f"Say {n}"} for n in range(60)])
    needed = {
        "own_agent": [f"env.data={rows}", "agent.function=operator.eq"],
        "from_logs": ["input=logs"],
        "own_grpo": ["env=frozenlake"],
        "sokoban_distill": ["teacher=some/model"],
        "translation_swarm": ["env.endpoint={url:'http://127.0.0.1:1/v1',model:m}"],
    }
    config = configure([f"+recipe={recipe}", *needed.get(recipe, ())])
    reference = recipe == "sokoban_ragen"
    assert (
        bool(config.env and build(config.env).warnings()),
        bool(getattr(config, "early_stop", None)),
    ) == (
        reference,
        reference,
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["+recipe=sokoban_grop"], "sokoban_grop: unknown recipe; did you mean sokoban_grpo?"),
        (["model=huge"], "model=huge: unknown model; choose from"),
        (["train.stpes=3"], "train.stpes: unknown setting; did you mean steps?"),
        (["+train.stpes=3"], "train.stpes: unknown setting"),
        (["+typo=1"], "typo: unknown setting"),
        (["+env.siez=7"], "env.siez: unknown setting; did you mean size?"),
        (["advantage.gamma=0.9"], "advantage.gamma: unknown setting"),
        (
            ["advantage=gigpo", "advantage.gamma=2"],
            "advantage.gamma=2: should be less than or equal to 1",
        ),
        (["train.steps=-1"], "train.steps=-1: should be greater than 0"),
        (["train.steps=true"], "train.steps: cannot be true or false"),
        (["train.lr=nan"], "train.lr=nan: should be a finite number"),
        (["sampler=vllm", "sampler.python=no/python"], "no such program. Run `make setup-vllm`"),
        (["sampler=vllm", "sampler.urls=[localhost]"], "sampler.urls.0=localhost"),
        (["sampler.gpus=[1]"], "need sampler=vllm"),
        (["rollout.max_staleness=1"], "rollout.max_staleness needs sampler=vllm"),
        (["model.four_bit=true"], "model.four_bit needs model.lora"),
        (["train.cooldown={from_step:5,to_step:5}"], "to_step must come after from_step"),
        (["rollout.group_size=1"], "rollout.group_size=1"),
        (["rollout.temperature=0"], "rollout.temperature=0"),
        (["rollout.top_p=0.9"], "rollout.top_p is refused for training: it samples from another"),
        (["+rollout.top_k=20"], "skews every ratio"),
        (["env.boxes=9"], "boxes=9 do not fit"),
        (["env._target_=no.such.Env"], "env._target_: cannot import no.such.Env"),
        (["env._target_=os.getcwd"], "is not a subclass of Env"),
        (["model.path=/no/such model"], "model.path=/no/such model: no such folder"),
        (["model.device=cuda:99"], "model.device=cuda:99: torch sees"),
        (["run.name=../up"], "run.name=../up: must start with"),
        (["home="], "home=: the value is empty"),
        (["hydra.typo=1"], "hydra.typo=1"),
        (["env._target_=components.envs.base.Env"], "does not define instructions, start"),
        (["seed=0,1"], "add --multirun"),
        (["seed"], "seed: cannot read this argument"),
        (["seed=${nope}"], "nope"),
        (["resume_from=nobody"], "resume_from=nobody: no such run"),
    ],
)
def test_a_bad_setting_gets_one_message_before_anything_starts(home, arguments, message):
    recipe = [] if "recipe" in arguments[0] else ["+recipe=sokoban_grpo", "model=tiny"]
    (line,) = home.command("train_recipe", *recipe, *arguments, status=1).splitlines()
    assert line.startswith("error: ")
    assert message in line
    assert not home.path.exists()


def test_a_model_that_the_hub_does_not_give_is_named(home, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    output = home.command("train_recipe", *SMALL, "model.path=nobody/nothing", status=1)
    assert "model.path=nobody/nothing: no such folder, and HF_HUB_OFFLINE is set" in output


@pytest.mark.parametrize(
    ("file", "damage"),
    [
        ("model.safetensors", lambda data: data[:100]),
        ("tokenizer.json", lambda data: data.replace(b'"BPE"', b'"PEB"')),
        ("config.json", lambda data: data.replace(b'"hidden_size": 32', b'"hidden_size": 64')),
    ],
)
def test_a_damaged_model_folder_fails_once_and_says_where(home, tmp_path, file, damage):
    path = save_model(tmp_path / "damaged") / file
    path.write_bytes(damage(path.read_bytes()))
    summary = home.train("a", f"model.path={path.parent}", status=1)
    assert summary["status"] == "failed"
    assert f"{path.parent}: cannot load" in summary["stop_reason"]
    assert not (home.run("a") / ".complete").exists()
    assert home.mlflow_runs("a")[0].info.status == "FAILED"
