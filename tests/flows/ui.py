"""`make ui` as a user meets it: its servers, and Prefect's pages in a browser."""

import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
from playwright.sync_api import sync_playwright

SECONDS = 240
ENDED = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(condition):
    deadline = time.monotonic() + SECONDS
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.5)
    return found


class Served:
    def __init__(self, folder, printed):
        self.home = folder / "outputs"
        self.deployments, self.table_of_runs = (line.split()[1] for line in printed)
        self.prefect = self.deployments.removesuffix("/deployments")
        self.mlflow = self.table_of_runs.partition("/#")[0]
        self.api = httpx.Client(base_url=f"{self.prefect}/api", trust_env=False, timeout=60)

    def find(self, what, **filters):
        return self.api.post(f"/{what}/filter", json=filters).raise_for_status().json()

    def deployment(self, start):
        (found,) = self.find("deployments", deployments={"name": {"like_": start}})
        return found

    def state(self, run):
        return self.api.get(f"/flow_runs/{run}").json()["state"]

    def ended(self, run):
        return until(lambda: (state := self.state(run))["type"] in ENDED and state)

    def log(self, run):
        found = self.find("logs", logs={"flow_run_id": {"any_": [run]}})
        return "\n".join(entry["message"] for entry in found)

    def of_run(self, what, run, **filters):
        return self.find(what, flow_runs={"id": {"any_": [run]}}, **filters)

    def submit(self, page, deployment, name, *items):
        """Fills in the form, and returns the flow run's id."""
        page.goto(f"{self.deployments}/deployment/{self.deployment(deployment)['id']}/run")
        page.get_by_role("textbox").first.fill(name)
        fields = page.locator(".schema-form-property-array-item").get_by_role("textbox")
        for item in items:
            added = fields.nth(fields.count())  # It appears on a timer, some time after the click.
            page.get_by_role("button", name="Add item").click()
            added.fill(item)
        with page.expect_response(re.compile("create_flow_run")) as response:
            page.get_by_role("button", name="Submit").click()
        return response.value.json()["id"]

    def press(self, page, run, button):
        page.goto(f"{self.prefect}/runs/flow-run/{run}")
        page.get_by_role("button", name=button).first.click()
        with page.expect_response(re.compile(f"{run}/(set_state|resume)")):
            page.get_by_role("dialog").get_by_role(
                "button", name=re.compile("Submit|Confirm")
            ).click()
        page.goto("about:blank")  # Drawing the graph would take a core from the run.


@contextmanager
def serving(folder, env):
    ports = free_port(), free_port()
    command = [Path(sys.executable).with_name("rollforge"), "serve"]
    command += [f"prefect_port={ports[0]}", f"mlflow_port={ports[1]}"]
    env = env | {"PYTHONUNBUFFERED": "1"}
    with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True) as serve:
        try:
            served = Served(folder, [serve.stdout.readline(), serve.stdout.readline()])
            with served.api:
                yield served
        finally:
            serve.terminate()
    for port in ports:
        socket.create_server(("127.0.0.1", port)).close()


@contextmanager
def browser_page():
    """No name resolves in it, so the UIs can reach nothing but loopback."""
    flags = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1800, "height": 1000})
        page.set_default_timeout(90_000)
        yield page
