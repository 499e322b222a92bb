"""What a command does not import, and when its server starts. Nothing here is timed."""

import subprocess
import sys

import psutil
import pytest

from flows.cli import FLOWS, command
from flows.cli.head_start import server_for_likely_home
from tasks.runtime.prefect_server import has_database, prefect_server, started_early

SLOW = {"fastapi", "mlflow", "pandas", "peft", "prefect", "scipy", "torch", "transformers", "trl"}
MISTAKES = {
    "train_recipe": ["+recipe=sokoban_grpo", "model=tiny", "train.stps=1"],
    "swarm": ["+recipe=sokoban_grpo", "model=tiny", "prot=1"],
    "evaluate": ["source=no_such_run"],
    "chat": ["source=no_such_run"],
    "curate": ["input=logs.jsonl", "sed=1"],
}


@pytest.fixture
def run(pytestconfig):
    """Runs a command as a user does. Returns its status, what it said, and what it imported."""

    def run(flow, *arguments):
        program = [sys.executable, "-X", "importtime", "-m", f"flows.{flow}", *arguments]
        done = subprocess.run(program, capture_output=True, text=True, cwd=pytestconfig.rootpath)
        lines = (done.stdout + done.stderr).splitlines()
        imports = {line for line in lines if line.startswith("import time:")}
        said = "\n".join(line for line in lines if line not in imports)
        return done.returncode, said, {line.rpartition("|")[2].strip() for line in imports}

    return run


@pytest.mark.parametrize("flow", FLOWS)
def test_help_imports_neither_the_flow_nor_its_config(run, flow):
    status, said, imported = run(flow, "--help")
    assert status == 0 and f"python -m flows.{flow}" in said and "flows.cli" in imported
    assert not imported & {*SLOW, "hydra", "numpy", "polars"}


@pytest.mark.parametrize("flow", FLOWS)
def test_a_mistake_in_the_config_is_reported_before_any_slow_import(run, flow, tmp_path):
    status, said, imported = run(flow, *MISTAKES.get(flow, ["sorce=a"]), f"home={tmp_path}/home")
    assert status == 1 and said.startswith("error: ") and "hydra" in imported
    assert not imported & SLOW
    assert not (tmp_path / "home").exists()


@pytest.fixture
def own_servers(monkeypatch):
    """Returns a function that lists the Prefect servers that the test has left running."""
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    before = set(psutil.Process().children())
    return lambda: [
        child
        for child in set(psutil.Process().children()) - before
        if "tasks.runtime.prefect_app" in child.cmdline()
    ]


def test_a_command_that_is_refused_after_its_server_started_leaves_nothing(
    own_servers, tmp_path, capsys
):
    assert command("compare", ["runs=[a,b]", f"home={tmp_path}/new/home"]) == 1
    assert "error: " in capsys.readouterr().err
    assert not own_servers() and not list(tmp_path.iterdir())


def test_a_run_uses_the_server_that_was_started_early_and_a_wrong_guess_is_ended(
    own_servers, tmp_path, monkeypatch
):
    home, given = tmp_path / "home", [f"home={tmp_path / 'home'}"]
    monkeypatch.setattr("flows.cli.head_start._has_another_core", lambda: True)
    with server_for_likely_home("curate", given):
        assert not own_servers() and not home.exists()
    with started_early(home):
        early = own_servers()
        with prefect_server(home):
            assert own_servers() == early and len(early) == 1
    assert not own_servers() and has_database(home)

    with server_for_likely_home("curate", given):
        (guessed,) = own_servers()
        with started_early(tmp_path / "other"):
            assert not guessed.is_running() and len(own_servers()) == 1
    assert not own_servers() and has_database(home)
