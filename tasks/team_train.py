"""Training a team: a server for each model, each in its own process, and the workflow as client."""

import asyncio
import subprocess
import sys
from collections.abc import Coroutine, Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from statistics import fmean
from typing import Any

from prefect.settings import PREFECT_API_URL

from components.common.errors import RollforgeError
from components.common.processes import start_child, stop_program
from components.common.seeds import derive_seed
from components.common.together import together
from components.envs.splits import training_problems
from components.io.files import read_json, write_json
from components.io.store import read_manifest
from components.swarm import AsyncSwarmClient
from components.swarm.wire import Status
from components.types import Artifact
from tasks.judge import hearing
from tasks.runtime.stage import stage
from tasks.swarm_config import PATIENT
from tasks.team_run import Driver, TeamRun

_SAVE_SECONDS = 120  # For a server that is told to end to save its last step.

Children = dict[str, "subprocess.Popen[bytes]"]


def _reads(run: TeamRun) -> list[Any]:
    steps = {role: server.train.steps for role, server in run.config.learners().items()}
    return [run.play_digest, steps]


@stage("team", code=["tasks.merge", "tasks.validate"], reads=_reads)
def train_team(run: TeamRun) -> Artifact:
    """Its info holds each learner's summary. A retry starts the servers at their checkpoints."""
    with _servers(run) as children:
        summaries = run.interrupt.run(_watched(run, children, _train(run)))
    models = [read_manifest(Path(summary["model_path"])) for summary in summaries.values()]
    kept = ("status", "stop_reason", "steps", "model_path", "mlflow_run_id", "validation")
    roles = {role: {key: summary[key] for key in kept} for role, summary in summaries.items()}
    return run.store.put("team", models, lambda folder: None, {"roles": roles})


@contextmanager
def _servers(run: TeamRun) -> Iterator[Children]:
    # Two processes whose idle threads spin would take each other's cores.
    env = {"PREFECT_API_URL": PREFECT_API_URL.value(), "OMP_WAIT_POLICY": "PASSIVE"}
    with ExitStack() as stack:
        children = {}
        for role, server in run.config.servers.items():
            folder, settings = run.folder_of(role), run.folder.path / f"{role}.json"
            (folder.path / "server.json").unlink(missing_ok=True)
            placed = {
                "run": {"name": folder.name},
                "host": "127.0.0.1",
                "port": 0,
                "swarm": PATIENT.model_dump(),
            }
            team = {"team": run.play_digest, "parent_run_id": run.tracker.run_id}
            write_json(settings, server.model_dump(mode="json") | placed | team)
            log = stack.enter_context((run.folder.path / f"{role}.log").open("wb"))
            children[role] = start_child(
                "flows.team_server", str(settings), *sys.path, env=env, stdout=log, stderr=log
            )
            stack.callback(stop_program, children[role], _SAVE_SECONDS)
        yield children


async def _watched(run: TeamRun, children: Children, work: Coroutine[Any, Any, Any]) -> Any:
    """A server that dies ends the wait for it. If it was killed, the stage is tried again."""
    task = asyncio.create_task(work)
    try:
        while True:
            await asyncio.wait([task], timeout=0.2)
            if task.done() and task.exception():
                await asyncio.sleep(1)  # A client may notice before the process has gone.
            for role, child in children.items():
                if status := child.poll():
                    log = run.folder.path / f"{role}.log"
                    last = (log.read_text(errors="replace").strip().splitlines() or [""])[-1]
                    kind = RollforgeError if status > 0 else ConnectionError
                    raise kind(f"the {role}'s server ended: {last.removeprefix('error: ')} ({log})")
            if task.done():
                return task.result()
    finally:
        task.cancel()


async def _train(run: TeamRun) -> dict[str, dict[str, Any]]:
    config, learners = run.config, run.config.learners()
    urls = {role: await _url(run, role) for role in config.servers}
    driver = Driver(run.workflow, urls, config.shares, config.shared_reward)
    clients = {role: AsyncSwarmClient(url) for role, url in urls.items()}
    rollout, last = next(iter(learners.values())).rollout, None
    try:
        for attempt in count():
            statuses = await together(_ready(clients[role]) for role in learners)
            if not (versions := [s.policy_version for s in statuses if s.state != "serving"]):
                break
            # A step is played again, on other problems, if none of its episodes could be judged.
            step = min(versions) + 1
            seed = derive_seed(config.seed, attempt) if step == last else config.seed
            problems = training_problems(run.workflow, rollout.groups_at(step), seed, step)
            rewards = await driver.play(problems, rollout.group_size, seed + step, hearing(run))
            found = {
                role: [r for given in rewards if (r := given[role]) is not None] for role in urls
            }
            means = {f"reward/{role}": fmean(values) for role, values in found.items() if values}
            run.tracker.log_metrics([(last := step, means)])
            for callback in run.on_step:
                callback(step, means)
        summaries = dict(
            zip(clients, await together(c.stop() for c in clients.values()), strict=True)
        )
    finally:
        await together(client.close() for client in clients.values())
    return {role: summaries[role] for role in learners}


async def _url(run: TeamRun, role: str) -> str:
    while not (path := run.folder_of(role).path / "server.json").exists():
        await asyncio.sleep(0.1)
    return str(read_json(path)["url"])


async def _ready(client: AsyncSwarmClient) -> Status:
    while (status := await client.status()).state not in ("collecting", "serving"):
        await asyncio.sleep(0.1)
    return status
