"""Runs that are started, stopped and read in a browser, on real servers of Prefect and MLflow."""

import json
import os
import re
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from mlflow import MlflowClient

from components.common.processes import start_program, stop_program
from components.common.servers import is_healthy
from tests.flows.ui import ENDED, browser_page, free_port, serving, until
from tests.logs import chat, write_lines

pytestmark = pytest.mark.needs("chromium")

GAME = """
from components.envs import Env, Problem, Step

class Game:
    def observe(self):
        return "Say b."

    def state(self):
        return None

    def act(self, reply):
        return Step(reward=float(reply == "b"), done=True, success=reply == "b")

class SayB(Env):
    max_turns: int = 1

    def instructions(self):
        return ""

    def choices(self):
        return list("abcdefgh")

    def all_problems(self):
        return [Problem(str(n), str(n)) for n in range(400)]

    def start(self, problem):
        return Game()
"""
MODEL = "model=tiny model.scratch={layers:1, width:16, heads:2} env._target_=game.SayB"
SIZES = "rollout={groups:2,group_size:16} train.lr=0.03 evaluation={proxy_size:8,held_out_size:16}"
LOAD = """
import mlflow.pyfunc, mlflow.transformers, sys
pipeline = mlflow.transformers.load_model(sys.argv[1])
print(repr(next(pipeline.model.parameters()).sum().item()))
print(type(mlflow.pyfunc.load_model(sys.argv[1]).predict(["Say b."])[0]).__name__)
"""


def environment(**own):
    theirs = ("PREFECT_API_URL", "MLFLOW_TRACKING_URI")
    kept = {name: value for name, value in os.environ.items() if name not in theirs}
    return kept | {"no_proxy": "127.0.0.1"} | own


def project(folder):
    (folder / "tasks.py").write_text("raise SystemExit('the wrong tasks')")
    (folder / "game.py").write_text(GAME)
    write_lines(folder / "logs.jsonl", [chat(reward=1)])
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return project(tmp_path_factory.mktemp("ui"))


@pytest.fixture(scope="module")
def before_the_restart(folder):
    """A first `make ui` on other ports, which leaves a run, edited arguments and a schedule."""
    with serving(folder, environment()) as first:
        route = f"/deployments/{first.deployment('curate')['id']}"
        edited = {"arguments": ["input=logs.jsonl", "run.name=c"]}
        first.api.patch(route, json={"parameters": edited}).raise_for_status()
        schedule = [{"schedule": {"cron": "0 0 29 2 *"}}]
        made = first.api.post(f"{route}/schedules", json=schedule).json()
        # The first release's deployments also took these two.
        released = {"parameters": {"name": "curate", "command": "curate"}}
        run = first.api.post(f"{route}/create_flow_run", json=released).json()["id"]
        assert first.ended(run)["type"] == "COMPLETED", first.log(run)
    return {"run": run, "schedules": made, "parameters": edited}


@pytest.fixture(scope="module")
def ui(folder, before_the_restart):
    with serving(folder, environment()) as served:
        yield served


@pytest.fixture
def page():
    with browser_page() as page:
        yield page


def summary_of(ui, name):
    return json.loads((ui.home / "runs" / name / "summary.json").read_text())


def report_behind_the_link(ui, page, run):
    """Follows the link on the run's page, and returns the text of the report that MLflow shows."""
    (link,) = [a for a in ui.of_run("artifacts", run) if a["type"] == "markdown"]
    page.goto(f"{ui.prefect}/artifacts/artifact/{link['id']}")
    page.goto(page.get_by_role("link", name="report.html").get_attribute("href"))
    report = page.frame_locator("iframe").locator("body")
    until(report.inner_text)
    return report.inner_text()


def assert_the_champion_loads(summary, tracking_uri, scratch):
    from transformers import AutoModelForCausalLM

    assert summary["registered"]["champion"], summary["registered"]
    command = [sys.executable, "-c", LOAD, f"models:/{summary['registered']['name']}@champion"]
    env = environment(MLFLOW_TRACKING_URI=tracking_uri)
    loaded = subprocess.run(command, cwd=scratch, env=env, capture_output=True, text=True)
    trained = next(AutoModelForCausalLM.from_pretrained(summary["model_path"]).parameters())
    assert loaded.stdout.split() == [repr(trained.sum().item()), "str"], loaded.stderr


def test_edits_and_the_link_to_a_report_outlast_a_restart_on_other_ports(
    ui, page, before_the_restart
):
    curate = ui.deployment("curate")
    assert all(curate[key] == before_the_restart[key] for key in ("schedules", "parameters"))
    assert "kept 1 of 1 log" in report_behind_the_link(ui, page, before_the_restart["run"])
    assert summary_of(ui, "c")["counts"]["kept"] == 1


def test_each_deployment_describes_itself_and_no_other_page_may_call_the_api(ui):
    deployments = ui.find("deployments")
    helps = [d["parameter_openapi_schema"]["properties"]["arguments"] for d in deployments]
    assert len({field["description"] for field in helps}) == len(deployments) > 20
    assert "add env.data=FILE" in ui.deployment("own_agent")["description"]
    elsewhere = ui.api.get("/health", headers={"Origin": "http://127.0.0.1:1"})
    assert "access-control-allow-origin" not in elsewhere.headers


def test_a_run_goes_from_the_form_to_its_report_and_its_champion_loads(ui, page, tmp_path):
    run = ui.submit(page, "own_grpo", "my first", MODEL, f"{SIZES} train.steps=8")
    assert ui.ended(run)["type"] == "COMPLETED", ui.log(run)
    assert [r["name"] for r in ui.find("flow_runs") if "my first" in str(r)] == ["my first"]
    summary = summary_of(ui, "my first")

    titles = {task["name"] for task in ui.of_run("task_runs", run)}
    assert {"train steps 1 to 8", "rollout, step 8", "evaluate held-out, untrained"} <= titles
    assert any(n["parents"] for _, n in ui.api.get(f"/flow_runs/{run}/graph-v2").json()["nodes"])
    artifacts = {a["type"]: a["data"] for a in ui.of_run("artifacts", run)}
    trained = f"{summary['evaluation']['held_out']['trained']['mean']:.1%}"
    assert artifacts["progress"] == 100 and json.loads(artifacts["table"])[0]["score"] == trained
    page.goto(f"{ui.prefect}/runs/flow-run/{run}")
    page.get_by_text("step 8/8, proxy").wait_for()
    assert trained in report_behind_the_link(ui, page, run)

    page.goto(ui.table_of_runs)
    page.get_by_text(re.compile("model=tiny .* train.steps=8")).wait_for()
    page.goto(f"{ui.mlflow}/#/experiments/1/runs/{summary['mlflow_run_id']}/traces")
    page.get_by_text("Say b.").first.wait_for()
    assert_the_champion_loads(summary, f"sqlite:///{ui.home}/mlflow/mlflow.db", tmp_path)
    copies = {file.stat().st_ino for file in ui.home.glob("mlflow/**/*.safetensors")}
    assert copies == {(ui.home / "runs/my first/model/model.safetensors").stat().st_ino}


def test_suspend_and_cancel_stop_at_a_checkpoint_and_nothing_fails(ui, page):
    endless = "seed=1 train.steps=100000 checkpoints.every_steps=100000 guard.enabled=false"
    run = ui.submit(page, "own_grpo", "long", MODEL, SIZES, endless)
    folder, mlflow = ui.home / "runs/long", MlflowClient(ui.mlflow)

    def plotted():
        assert ui.state(run)["type"] not in ENDED, ui.log(run)
        found = mlflow.search_runs(["1"], "run_name = 'long'")
        return found[0].data.metrics.get("train/step", 0) if found else 0

    def saved():
        until(lambda: not json.loads((folder / "run.json").read_text())["running"])
        return int(max(folder.glob("checkpoints/*")).name.split("-")[1])

    until(lambda: plotted() >= 2)
    assert not list(folder.glob("checkpoints/*"))  # Curves and traces did not wait for a save.
    (trace, *_) = until(
        lambda: mlflow.search_traces(locations=["1"], filter_string="tag.step = '1'")
    )
    assert "reward" in [assessment.name for assessment in trace.info.assessments]
    ui.press(page, run, "Suspend")
    suspended_at = saved()
    until(lambda: "press Resume" in (ui.state(run)["message"] or ""))
    state = ui.state(run)
    assert (state["name"], state["state_details"]["pause_timeout"]) == ("Suspended", None)
    assert "registered" not in summary_of(ui, "long")

    ui.press(page, run, "Resume")
    until(lambda: plotted() >= suspended_at + 2)
    assert f"train steps {suspended_at + 1} to 100000" in until(
        lambda: (log := ui.log(run)).count("to 100000\n") > 1 and log
    )
    ui.press(page, run, "Cancel")
    assert ui.ended(run)["type"] == "CANCELLED" and saved() > suspended_at
    assert "Traceback" not in until(lambda: "press Retry" in (log := ui.log(run)) and log)
    unwell = {"state": {"type": {"any_": ["FAILED", "CRASHED"]}}}
    assert ui.of_run("task_runs", run, task_runs=unwell) == []
    assert summary_of(ui, "long")["status"] == "stopped_early"


def test_the_state_of_a_misconfigured_run_names_every_mistake(ui, page):
    run = ui.submit(page, "sokoban_gigpo", "typos", "model=tinny train.step=3", "seed=x")
    state = ui.ended(run)
    assert state["type"] == "FAILED" and "Traceback" not in ui.log(run)
    places = {line.partition(":")[0] for line in state["message"].splitlines()}
    assert places == {"model=tinny", "train.step", "seed=x"}


def test_submitting_outlasts_a_burst_of_writes_by_another_process(ui):
    """Each burst ends, since on a slow machine no request would fit between endless writes."""

    def write():
        with closing(sqlite3.connect(ui.home / "prefect/prefect.db", timeout=60)) as database:
            for _ in range(50):
                with database:
                    database.execute("UPDATE flow SET labels = json_object('n', random())")
                time.sleep(0.01)

    route = f"/deployments/{ui.deployment('compare')['id']}/create_flow_run"
    later = {"state": {"type": "SCHEDULED", "state_details": {"scheduled_time": "2999-01-01"}}}
    with ThreadPoolExecutor(1) as pool:
        for _ in range(20):
            burst = pool.submit(write)
            assert ui.api.post(route, json=later).status_code == 201
            burst.result()


@contextmanager
def teams_mlflow(folder):
    """As teams run it: clients send their artifacts through the server."""
    port = free_port()
    command = [sys.executable, "-m", "mlflow", "server", "--workers", "1", "--port", str(port)]
    command += ["--host", "127.0.0.1", "--backend-store-uri", f"sqlite:///{folder}/team.db"]
    env = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    server = start_program(command, env, cwd=folder, stderr=subprocess.DEVNULL)
    try:
        until(lambda: is_healthy(f"http://127.0.0.1:{port}/health"))
        yield f"http://127.0.0.1:{port}"
    finally:
        stop_program(server, grace=0)


def test_a_teams_own_servers_get_the_run_its_report_and_its_champion(ui, page, tmp_path_factory):
    """The Prefect of another home stands in for the team's."""
    mine = project(tmp_path_factory.mktemp("mine"))
    with teams_mlflow(tmp_path_factory.mktemp("team")) as mlflow:
        env = environment(PREFECT_API_URL=f"{ui.prefect}/api", MLFLOW_TRACKING_URI=mlflow)
        with serving(mine, env) as team:
            assert (team.prefect, team.mlflow) == (ui.prefect, mlflow)
            run = team.submit(page, "own_grpo-home-", "ours", f"{MODEL} {SIZES} train.steps=8")
            assert team.ended(run)["type"] == "COMPLETED", team.log(run)
            summary = summary_of(team, "ours")
            assert summary["command"] in report_behind_the_link(team, page, run)
            (trace, _) = MlflowClient(mlflow).search_traces(locations=["1"])
            assert trace.data.spans[0].inputs["messages"][-1]["content"] == "Say b."
        (team.home / "store").rename(team.home / "elsewhere")  # A teammate has none of our files.
        summary["model_path"] = summary["model_path"].replace("/store/", "/elsewhere/")
        assert_the_champion_loads(summary, mlflow, tmp_path_factory.mktemp("teammate"))
    assert not list(team.home.glob("*/*.db"))
