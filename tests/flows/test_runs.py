"""Finding runs again, deleting them, freeing the disk, and moving a home."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import rollforge

from components.io.store import Store
from tasks.runtime.cleanup import garbage, histories
from tasks.runtime.cleanup.needs import disk_bytes
from tasks.runtime.folders import RunFolder
from tasks.runtime.prefect_server import prefect_server
from tasks.train import segment
from tests.flows.home import SMALL, Home, worked
from tests.logs import chat, write_lines


@pytest.fixture
def own(home, monkeypatch):
    """A home with an MLflow of its own."""
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    return home


def stored(home):
    return {f"{path.parent.name}/{path.name}" for path in Store(home.path / "store").folders()}


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in files}


def test_runs_are_listed_and_shown(home, tmp_path):
    trained = home.train("1.10")["evaluation"]["held_out"]["trained"]
    logs = write_lines(tmp_path / "logs.jsonl", [chat("Clear \x1b[2J it", reward=1)])
    home.command("curate", f"input={logs}", "run.name=logs")
    home.train("broken", "train.steps=1", "evaluation.held_out=false")
    (home.run("broken") / "summary.json").write_text("{")

    header, *rows = (line.split() for line in home.command("runs").splitlines())
    assert header == ["name", "recipe", "status", "score", "age", "size"]
    assert [row[:3] for row in rows] == [
        ["broken", "unreadable"],
        ["1.10", "sokoban_grpo", "completed"],
        ["logs", "curate", "completed"],
    ]
    assert rows[1][3:5] == [f"{trained['mean']:.1%}", "held-out"] and rows[1][-1] == "kB"
    shown = home.command("runs", "show=1.10")
    assert "+recipe=sokoban_grpo model=tiny" in shown and shown.count("\nproblem ") == 3
    assert "Clear \\x1b[2J it" in home.command("runs", "show=logs")
    assert "did you mean logs?" in home.command("runs", "show=log", status=1)

    before = stored(home)
    assert "add delete=broken" in home.command("runs", "gc=true", status=1)
    assert stored(home) == before
    assert "1.10, broken" in home.command("runs", "delete=[1.10,broken]")


def test_the_disk_is_back_and_every_other_run_opens_and_carries_on(own):
    own.train("kept")
    before, size = stored(own), disk_bytes([own.path])
    own.train("shares", "train.steps=6")
    gone = own.train("big", "model.scratch.width=256", "model.scratch.layers=2")
    own.command("evaluate", "source=big", "evaluation.held_out_size=4", "run.name=scored")
    for name in own.mlflow.search_registered_models():
        own.mlflow.delete_registered_model_alias(name.name, "champion")
    grown = disk_bytes([own.path]) - size

    own.command("runs", "delete=[big,shares]", "gc=true")
    assert not Path(gone["model_path"]).exists() and own.mlflow_runs("big") == []
    assert own.lineage("scored") and "solve rate" in own.command("runs", "show=scored")
    assert "freed" in own.command("runs", "delete=scored", "gc=true")
    assert stored(own) == before and disk_bytes([own.path]) - size < grown / 20
    assert worked(own.train("kept")) == []
    assert worked(own.train("kept", "train.steps=6")).count("train") == 1
    again = own.train("big", "model.scratch.width=256", "model.scratch.layers=2")
    assert again["weights_digest"] == gone["weights_digest"] and "again" not in own.output


def test_a_champion_outlives_its_run(own):
    summary = own.train("a", "evaluation.held_out=false")
    name, version = (summary["registered"][key] for key in ("name", "version"))
    own.mlflow.set_registered_model_alias(name, "champion", version)
    own.command("runs", "delete=a", "gc=true")
    (linked,) = own.path.glob(f"mlflow/artifacts/{summary['mlflow_run_id']}/**/*.safetensors")
    assert linked.samefile(Path(summary["model_path"], "model.safetensors"))
    assert own.mlflow.get_model_version_by_alias(name, "champion").run_id in str(linked)
    own.mlflow.delete_registered_model_alias(name, "champion")
    own.command("runs", "gc=true")
    assert stored(own) == set() and not list(own.path.rglob("*.safetensors"))


def test_what_cannot_be_deleted_is_refused_and_a_runs_phases_go_with_it(home, tmp_path):
    (tmp_path / "conf/recipe").mkdir(parents=True)
    (tmp_path / "conf/recipe/two.yaml").write_text(
        "defaults: [sokoban_grpo]\nphases: {one: {}, two: {}}"
    )
    quick = "train.steps=1", "evaluation.held_out=false"
    for name in ("a", "a-b"):
        phased = "+recipe=two", *SMALL[1:], *quick, f"--config-dir={tmp_path}/conf"
        home.command("train_recipe", *phased, f"run.name={name}")
    home.train("later", *quick, "start_from=a-b", "model.scratch=null")
    assert "a-one" not in home.command("runs")

    assert "a part of a;" in home.command("runs", "delete=a-one", status=1)
    assert "delete=[a-b,later]" in home.command("runs", "delete=a-b", status=1)
    assert "no such run" in home.command("runs", "delete=../store", status=1)
    with RunFolder(home.run("later")).locked(wait=0):
        assert "it is running" in home.command("runs", "delete=[a,later]", status=1)
    home.command("runs", "delete=a")
    assert [run.name for run in RunFolder.all(home.path)] == ["a-b", "a-b-one", "later"]


def test_a_run_in_progress_is_unharmed_though_its_cache_came_from_a_deleted_run(home, monkeypatch):
    expected = home.train("whole", "train.steps=8")["weights_digest"]
    home.command("runs", "delete=whole", "gc=true")
    home.train("short")
    resumed_from = home.checkpoints("short")[4]
    take_step, collected = segment._take_step, []

    def collect_first(step, *arguments):
        if step == 5:
            shutil.rmtree(home.run("short"))
        garbage.collect_garbage(home.path)
        assert resumed_from.exists() or step > 6
        collected.append(step)
        return take_step(step, *arguments)

    monkeypatch.setattr(segment, "_take_step", collect_first)
    summary = home.train("live", "train.steps=8")
    assert collected == [5, 6, 7, 8] and summary["weights_digest"] == expected
    assert "again" not in home.output and worked(home.train("live", "train.steps=8")) == []


def test_a_kill_at_any_point_of_gc_loses_nothing(home, tmp_path, monkeypatch):
    """A forked process dies, with no clean-up, at each change to the disk in turn."""
    home.train("kept")
    needed = {name: contents(home.path / "store" / name) for name in stored(home)}
    home.train("gone", "seed=1")
    home.command("runs", "delete=gone")
    monkeypatch.setattr(histories, "champions", lambda _: set())

    def dies_at(change):
        if not (child := os.fork()):
            left = [change]

            def count(event, _):
                left[0] -= event in ("os.rename", "os.remove", "os.rmdir", "shutil.copyfile")
                if left[0] < 0:
                    os._exit(9)

            sys.addaudithook(count)
            garbage.collect_garbage(home.path)
            os._exit(0)
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9

    kills = 0
    while dies_at(kills):
        kills += 1
        assert all(contents(home.path / "store" / name) == own for name, own in needed.items())
    assert kills > 5 and stored(home) == needed.keys()
    assert worked(home.train("kept")) == []


def test_prefects_database_is_small_and_forgets_deleted_runs(own, tmp_path, monkeypatch, capsys):
    monkeypatch.delenv("PREFECT_API_URL")
    logs = write_lines(tmp_path / "logs.jsonl", [chat(reward=1)])
    own.command("curate", f"input={logs}", "run.name=kept")
    own.train("gone")

    def rows(query):
        with closing(sqlite3.connect(own.path / "prefect/prefect.db")) as database:
            return [row[0] for row in database.execute(query)]

    assert rows("SELECT count(*) FROM events") == [0]
    guest = Home(tmp_path / "guest", capsys)  # Another home, which uses this one's servers.
    with prefect_server(own.path) as url, monkeypatch.context() as theirs:
        theirs.setenv("PREFECT_API_URL", url)
        theirs.setenv("MLFLOW_TRACKING_URI", own.mlflow.tracking_uri)
        guest.command("curate", f"input={logs}", "run.name=guest")
    assert "warning" not in own.command("runs", "delete=gone", "gc=true")
    assert rows("SELECT name FROM flow_run ORDER BY name") == ["guest", "kept"]
    assert {run.info.run_name for run in own.mlflow.search_runs(["1"])} == {"guest", "kept"}
    for table in ("task_run", "log", "artifact"):
        assert rows(f"SELECT DISTINCT flow_run_id FROM {table} ORDER BY 1") == rows(
            "SELECT id FROM flow_run ORDER BY 1"
        )


@pytest.mark.parametrize("how", [shutil.move, shutil.copytree], ids=["moved", "copied"])
def test_a_home_works_at_a_new_place_and_never_touches_the_old_one(own, tmp_path, capsys, how):
    lora = "model.lora={rank:2}", "evaluation.held_out=false"
    second = "start_from=a", "model.scratch=null", "seed=1", *lora
    own.train("a", *lora)
    own.train("b", *second)
    moved = Home(tmp_path / "new place é", capsys)
    how(own.path, moved.path, **({"symlinks": True} if how is shutil.copytree else {}))
    before, touched = contents(own.path), []
    watched = [str(own.path)]
    sys.addaudithook(
        lambda event, details: (
            event in ("open", "os.mkdir", "sqlite3.connect")
            and any(place in str(details[0]) for place in watched)
            and touched.append(details[0])
        )
    )
    try:
        assert worked(moved.train("b", *second)) == [] and not moved.run("b.1").exists()
        longer = moved.train("c", *second, "train.steps=6")
        assert worked(longer).count("train") == 1
        moved.command("export", "source=b", "format=adapter", f"to={tmp_path}/adapter")
        moved.command("runs", "delete=c", "gc=true")
    finally:
        watched.clear()
    assert touched == [] and contents(own.path) == before
    for adapter in (moved.run("a") / "adapter", tmp_path / "adapter"):
        assert str(own.path) not in (adapter / "adapter_config.json").read_text()
    assert rollforge.runs(moved.path)[0].summary["model_path"].startswith(str(moved.path))
    (run,) = moved.mlflow_runs("a")
    assert run.info.artifact_uri.startswith(moved.path.as_uri())
    for version in moved.mlflow.search_model_versions():
        assert version.tags["path"].startswith(str(moved.path))


def test_a_cached_rerun_keeps_the_duration_and_the_tags_say_what_was_overridden(home):
    home.train("a", "seed=3")
    (first,) = home.mlflow_runs("a")
    home.train("a", "seed=3")
    (again,) = home.mlflow_runs("a")
    assert (again.info.status, again.info.end_time) == ("FINISHED", first.info.end_time)
    assert again.data.tags["overrides"] == " ".join([*SMALL[1:], "seed=3"])


def test_a_runs_files_follow_the_umask(home):
    earlier = os.umask(0o002)
    try:
        home.train("a", "model.lora={rank:2}", "train.steps=1", "evaluation.held_out=false")
    finally:
        os.umask(earlier)
    files = [*home.run("a").glob("model/*"), *home.run("a").glob("adapter/*")]
    assert {file.stat().st_mode & 0o777 for file in files} == {0o664}


@pytest.mark.needs("namespaces")
def test_a_disk_that_really_fills_gets_one_line(tmp_path):
    """The home is a small file system of its own, which the user's reader fills."""
    (tmp_path / "fill.py").write_text(
        "import contextlib, pathlib\n"
        "def read(record):\n"
        "    with contextlib.suppress(OSError):\n"
        "        pathlib.Path('small/junk').write_bytes(bytes(40_000_000))\n"
        "    return record\n"
    )
    write_lines(tmp_path / "logs.jsonl", [chat(reward=1)])
    run = '"$0" -m flows.curate input=logs.jsonl read.reader=fill.read home=small/home'
    script = f"mkdir small && mount -t tmpfs -o size=30m tmpfs small && {run}"
    command = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script]
    env = {
        k: v for k, v in os.environ.items() if k not in ("PREFECT_API_URL", "MLFLOW_TRACKING_URI")
    }
    done = subprocess.run(
        [*command, sys.executable], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    progress = ("getting ready", "starting", "read the logs")
    said = [line for line in done.stderr.splitlines() if not line.startswith(progress)]
    assert done.returncode == 1 and len(said) == 1, done.stderr
    assert said[0].startswith("error: the disk is full")


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("def read(record):\n    return (", "line 2"),
        ("import os\n\nos.nothing\n", "line 3"),
        ("def f():\n    1 / 0\nf()\n", "line 2"),
    ],
)
def test_an_error_in_the_users_code_shows_their_lines_and_none_of_ours(home, tmp_path, code, line):
    (tmp_path / "mine.py").write_text(code)
    arguments = "input=x", "read.reader=mine.read", f"--config-dir={tmp_path}"
    said = home.command("curate", *arguments, status=1)
    assert f'mine.py", {line}' in said and said.count("File ") == said.count('mine.py"')
