import json
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from tasks.runtime.tracking import Mlflow, home_tag
from tests.logs import chat, write_lines


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(folder, ports):
    command = [Path(sys.executable).with_name("rollforge"), "serve"]
    command += [f"prefect_port={ports[0]}", f"mlflow_port={ports[1]}"]
    api = httpx.Client(base_url=f"http://127.0.0.1:{ports[0]}/api", trust_env=False, timeout=60)
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as serve, api:
        try:
            assert f":{ports[0]}/deployments" in serve.stdout.readline()
            yield api
        finally:
            serve.terminate()
    for port in ports:
        socket.create_server(("127.0.0.1", port)).close()


def test_a_deployment_keeps_its_edits_over_a_restart_and_runs_its_command(tmp_path, monkeypatch):
    for name in ("PREFECT_API_URL", "MLFLOW_TRACKING_URI"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    (tmp_path / "tasks.py").write_text("raise SystemExit('the wrong tasks')")
    write_lines(tmp_path / "logs.jsonl", [chat(reward=1)])
    with serving(tmp_path, (free_port(), free_port())) as api:
        assert api.get("/deployments/name/rollforge/sokoban_grpo").is_success
        elsewhere = api.get("/health", headers={"Origin": "http://127.0.0.1:1"})
        assert "access-control-allow-origin" not in elsewhere.headers
        found = api.get("/deployments/name/rollforge/curate").json()
        route = f"/deployments/{found['id']}"
        edited = found["parameters"] | {"arguments": ["input=logs.jsonl", "run.name=c"]}
        api.patch(route, json={"parameters": edited}).raise_for_status()
        made = api.post(f"{route}/schedules", json=[{"schedule": {"cron": "0 0 29 2 *"}}]).json()

    ports = free_port(), free_port()
    with serving(tmp_path, ports) as api:
        assert api.get(route).json()["schedules"] == made
        run = api.post(f"{route}/create_flow_run", json={"state": {"type": "SCHEDULED"}}).json()
        for _ in range(400):
            state = api.get(f"/flow_runs/{run['id']}").json()["state"]
            if state["type"] in ("COMPLETED", "FAILED", "CRASHED"):
                break
            time.sleep(1)
        assert state["type"] == "COMPLETED", state["message"]
        summary = json.loads((tmp_path / "outputs/runs/c/summary.json").read_text())
        (link,) = api.post("/artifacts/filter", json={}).json()
        assert f":{ports[1]}/#/experiments/1/runs/{summary['mlflow_run_id']}" in link["data"]


@pytest.mark.parametrize("variable", ["PREFECT_API_URL", "MLFLOW_TRACKING_URI"])
def test_a_teams_server_that_is_down_is_named_without_its_password(home, monkeypatch, variable):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv(variable, f"http://me:secret@127.0.0.1:{free_port()}")
    home.train("r", status=1)
    assert f"{variable}=http://127.0.0.1:" in home.output and "secret" not in home.output


def test_two_homes_of_one_path_do_not_take_each_others_runs(tmp_path):
    first = home_tag(tmp_path / "outputs")
    assert home_tag(tmp_path / "outputs") == first
    shutil.rmtree(tmp_path / "outputs")
    assert home_tag(tmp_path / "outputs") != first


def test_a_deleted_experiment_takes_runs_again(tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    client = Mlflow(tmp_path).client
    client.delete_experiment(client.get_experiment_by_name("rollforge").experiment_id)
    tracker = Mlflow(tmp_path).open("id", "r", {"ramp": [{"groups": 2}]})
    assert client.get_run(tracker.run_id).data.params == {"ramp": '[{"groups": 2}]'}
