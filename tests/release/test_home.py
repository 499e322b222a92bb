"""A home that release d1aa7f4 wrote works with today's commands, at another path."""

import hashlib
import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import polars as pl
import pytest
from safetensors.numpy import load_file

from tests.release.inputs import as_released
from tests.release.make_home import GRPO, LORA
from tests.release.pins import probe

ROOT = Path(__file__).parents[2]
RUNS = {
    *("grpo-0", "grpo-1", "lora", "stopped", "sft", "from-logs", "curated"),
    *("weave", "weave-round-1-traces", "weave-round-1-sft"),
}


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def adam_steps(checkpoint):
    moments = load_file(checkpoint / "optimizer.safetensors")
    return {int(value.item()) for name, value in moments.items() if name.endswith("step")}


@pytest.mark.parametrize("name", ["grpo-0", "sft", "weave"])
def test_evaluate_gives_the_stored_held_out_score(old_home, name):
    stored = old_home.summary(name)["evaluation"]["held_out"]["trained"]
    arguments = [f"source={name}", f"evaluation.held_out_size={stored['n']}", "run.name=e"]
    old_home.command("evaluate", *arguments, *["sandbox=none"] * (name == "weave"))
    summary = old_home.summary("e")
    assert (summary["score"]["metric"], summary["score"]["n"]) == (stored["metric"], stored["n"])
    assert summary["score"]["mean"] == summary["unseen"]["mean"] == stored["mean"]
    assert set(summary) >= {"seen", "random", "unreadable"}


def test_compare_groups_old_runs_and_finds_no_setting_changed_in_a_new_one(old_home):
    old_home.command("compare", "runs=[grpo-*]", "run.name=old")
    old_home.command("train_recipe", *as_released(GRPO), "seed=3", "run.name=new")
    old_home.command("compare", "runs=[grpo-*,new]", "run.name=mixed")
    old, mixed = old_home.summary("old"), old_home.summary("mixed")
    assert [group["seeds"] for group in old["groups"]] == [[0, 1]]
    # Other code may put the new run in a group of its own. A key added since must not.
    assert [seed for group in mixed["groups"] for seed in group["seeds"]] == [0, 1, 3]
    for summary in (old, mixed):
        for group in summary["groups"]:
            assert [key for key in group["changed"] if "code" not in key] == []
            scores = [old_home.summary(run)["evaluation"]["held_out"] for run in group["runs"]]
            assert (summary["split"], group["n"]) == ("held_out", 24)
            assert group["by_seed"] == [score["trained"]["mean"] for score in scores]
            assert summary["metric"] == scores[0]["trained"]["metric"]


def test_start_from_takes_an_old_model_as_the_base_and_keeps_its_lineage(old_home):
    old_home.command("train_recipe", *GRPO.split(), "start_from=grpo-0", "run.name=new")
    old, new = (old_home.summary(name) for name in ("grpo-0", "new"))
    held_out = new["evaluation"]["held_out"]
    assert held_out["base"]["mean"] == old["evaluation"]["held_out"]["trained"]["mean"]
    assert new["validation"]["differs_from_base"]
    assert Path(old["model_path"]).name in old_home.lineage("new")
    before, after = (
        set(json.loads((old_home.run(name) / "model" / "rollforge.json").read_text())["seen"])
        for name in ("grpo-0", "new")
    )
    assert before and before <= after


@pytest.mark.parametrize(("name", "settings"), [("stopped", f"{GRPO} seed=2"), ("lora", LORA)])
def test_resume_from_ends_with_the_weights_of_an_unbroken_run(old_home, name, settings):
    step, checkpoint = max(old_home.checkpoints(name).items())
    arguments = *as_released(settings), f"train.steps={step + 2}", "checkpoints.keep=1"
    old_home.command("train_recipe", *arguments, f"resume_from={name}", "run.name=resumed")
    old_home.command("train_recipe", *arguments, "run.name=unbroken")
    resumed = old_home.summary("resumed")
    expected = {"run": name, "step": step, "checkpoint": checkpoint.name}
    assert resumed["resumed_from"].items() >= expected.items()
    assert resumed["steps"] == step + 2
    assert adam_steps(old_home.checkpoints("resumed")[step + 2]) == {step + 2}
    weights = [probe(old_home.run(run) / "model") for run in ("resumed", "unbroken")]
    assert weights[0] == pytest.approx(weights[1], rel=2e-4)


def test_the_releases_command_resumes_its_run_under_todays_defaults(old_home):
    arguments = *GRPO.split(), "seed=2", "resume_from=stopped", "run.name=resumed"
    old_home.command("train_recipe", *arguments, "train.steps=6")
    assert old_home.summary("resumed")["resumed_from"]["step"] == max(
        old_home.checkpoints("stopped")
    )


def test_an_old_lora_run_exports_an_adapter_from_its_checkpoint(old_home, workdir):
    old_home.command("export", "source=lora", "format=adapter", "to=adapter", "run.name=e")
    exported = old_home.summary("e")["export"]
    assert exported["base"] == str((old_home.run("grpo-0") / "model").resolve())
    assert exported["gap"] < 1e-5 < old_home.summary("lora")["validation"]["base_gap_to_trained"]
    assert "held-out, trained" in (workdir / "adapter" / "README.md").read_text()
    old_home.command("export", "source=weave", "format=merged", "to=merged", "run.name=e")
    assert "`weave_bootstrap`" in (workdir / "merged" / "README.md").read_text()


def test_replay_is_refused_because_the_code_changed(old_home):
    said = old_home.command("replay", "source=grpo-0", status=1)
    assert "the code" in said and "changed" in said
    assert "Traceback" not in said


def test_old_logs_and_traces_are_read_again_whole(old_home):
    def curate(path):
        old_home.command("curate", f"input={path}", "filter=none", "run.name=c")
        assert old_home.summary("c")["counts"]["unreadable"] == 0
        return read_lines(old_home.run("c") / "kept.jsonl")

    for name, file in (
        ("curated", "kept.jsonl"),
        ("sft", "kept.parquet"),
        ("weave-round-1-traces", "traces.weave"),
    ):
        stored, logs = old_home.run(name), curate(old_home.run(name) / file)
        if file == "traces.weave":
            assert len(logs) == (stored / file).read_text().count("#weave ") == 3
            continue
        for old, new in zip(read_lines(stored / "kept.jsonl"), logs, strict=True):
            assert new.items() >= {k: v for k, v in old.items() if k != "scores"}.items()


def test_a_new_run_leaves_every_stored_file_whole(old_home):
    """A run prunes the store, and closes dead runs. Neither may touch what the release kept."""
    manifests = list(old_home.path.glob("store/*/*/artifact.json"))
    summaries = {name: old_home.summary(name) for name in RUNS}
    old_home.command("train_recipe", *GRPO.split(), "seed=3", "train.steps=1", "run.name=new")

    assert {name: old_home.summary(name) for name in RUNS} == summaries
    assert {name for name in RUNS if not (old_home.run(name) / ".complete").exists()} == {"stopped"}
    assert all(path.exists() for path in old_home.path.glob("runs/**/*"))
    assert all(path.exists() for path in old_home.path.glob("runs/*/checkpoints/*"))
    readers = {".parquet": pl.read_parquet, ".safetensors": load_file, ".jsonl": read_lines}
    opened = set()
    for manifest in (path for path in manifests if path.parent.parent.name != "pruned"):
        for name, digest in json.loads(manifest.read_text())["files"].items():
            path = manifest.with_name(name)
            assert hashlib.sha256(path.read_bytes()).hexdigest() == digest
            readers.get(path.suffix, Path.read_bytes)(path)
            opened.add(name)
    assert opened >= {"episodes.parquet", "optimizer.safetensors", "kept.jsonl", "traces.weave"}


def test_both_uis_list_the_old_runs(old_home, monkeypatch):
    monkeypatch.delenv("PREFECT_API_URL")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        ports = a.getsockname()[1], b.getsockname()[1]
    prefect, mlflow = (f"http://127.0.0.1:{port}" for port in ports)
    command = [sys.executable, "-m", "flows.serve", f"home={old_home.path}"]
    command += [f"prefect_port={ports[0]}", f"mlflow_port={ports[1]}"]
    with subprocess.Popen(command) as serve, httpx.Client(trust_env=False, timeout=60) as web:

        def post(url, body):
            while serve.poll() is None:
                try:
                    return web.post(url, json=body).raise_for_status().json()
                except httpx.ConnectError:
                    time.sleep(0.2)
            pytest.fail("flows.serve ended")

        try:
            flow_runs = post(f"{prefect}/api/flow_runs/filter", {})
            tracked = post(f"{mlflow}/api/2.0/mlflow/runs/search", {"experiment_ids": ["1"]})
            assert all("<html" in web.get(url).text for url in (prefect, mlflow))
        finally:
            serve.terminate()
    assert {tag for run in flow_runs for tag in run["tags"]} >= {f"run:{name}" for name in RUNS}
    assert {run["info"]["run_name"]: run["info"]["run_id"] for run in tracked["runs"]} == {
        name: old_home.summary(name)["mlflow_run_id"] for name in RUNS
    }


def test_deleting_an_old_run_takes_its_rounds_and_frees_their_model(old_home):
    model = (old_home.run("weave") / "model").resolve()
    assert "warning" not in old_home.command("runs", "delete=weave", "gc=true")
    assert {run.name for run in old_home.run("").iterdir()} == {r for r in RUNS if "weave" not in r}
    assert model.exists()  # It is its recipe's champion.
    old_home.mlflow.delete_registered_model_alias("weave_bootstrap", "champion")
    old_home.command("runs", "gc=true")
    assert not model.exists()
    links = [path for path in old_home.run("").rglob("*") if path.is_symlink()]
    assert links and all(link.exists() for link in links)
    assert "problem " in old_home.command("runs", "show=grpo-0")
