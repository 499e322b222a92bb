import asyncio
import json
import random
import re
import socket
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import openai
import pytest

from components.agents.team import GlossaryTeam, TranslationTeam
from components.agents.team.translation import Work, is_error_list
from components.judges import JudgeContext
from components.models.policy import Policy
from components.swarm import AsyncSwarmClient, SwarmClient
from flows import swarm
from flows.cli.recipes import configure
from tests.flows.home import worked
from tests.logs import say

TINY = ["model=tiny", "model.scratch={layers:1,width:16,heads:2}"]
SERVER = ["+recipe=sokoban_grpo", *TINY, "run.name=s", "filter=none", "rollout.ramp=[]"]
TEAM = [*TINY, "rollout={groups:2,group_size:4}", "train.steps=2", "filter=none", "run.name=t"]
TEAM += ["evaluation={proxy_size:2,held_out_size:4}", "agent.max_new_tokens=4"]


@pytest.fixture
def port(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def server_process(home, port, *overrides, stderr=None):
    command = [sys.executable, "-m", "flows.swarm", *SERVER, f"home={home.path}", f"port={port}"]
    with subprocess.Popen([*command, *overrides], stderr=stderr, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


async def episode(client, api, task, fate="ends"):
    """How many episodes the server has said that it will train on."""
    episode_id, endpoint = await client.begin_episode()
    try:
        await api.copy(api_key=endpoint.api_key).chat.completions.create(
            model="m", messages=[say("user", f"Task {task}")], max_tokens=2
        )
    except openai.APIError:
        await client.abort_episode(episode_id)
        return 0
    if fate == "dies":
        return 0
    if fate == "late":
        await asyncio.sleep(7)
    accepted = await client.end_episode(task, episode_id, random.Random(episode_id).random())
    if fate == "twice":
        assert await client.end_episode(task, episode_id, 100.0) == accepted
    return int(accepted)


def crowd(port, fates, tasks):
    async def play():
        url = f"http://127.0.0.1:{port}"
        api = openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0)
        async with AsyncSwarmClient(url) as client, api:
            return await asyncio.gather(
                *(episode(client, api, n % tasks, f) for n, f in enumerate(fates))
            )

    return asyncio.run(play())


def evaluate(client, **rewards):
    for task, reward in rewards.items():
        assert not client.end_episode(task, client.begin_episode(evaluation=True)[0], reward)


def test_200_unruly_clients_lose_no_accepted_episode_and_stall_no_batch(home, port):
    fates = ["dies", "late", "twice", *["ends"] * 7] * 20

    def clients():
        with SwarmClient(f"http://127.0.0.1:{port}") as client:
            try:
                accepted = crowd(port, fates, tasks=7) + crowd(port, ["ends"] * 3, tasks=1)
            finally:
                summary = client.stop()
        return accepted, summary

    with ThreadPoolExecutor(1) as pool:
        playing = pool.submit(clients)
        batch = "rollout={groups:4,group_size:4}", "swarm.idle_seconds=5"
        home.command("swarm", *SERVER, *batch, f"port={port}")
        accepted, summary = playing.result()
    assert accepted == [int(fate in ("ends", "twice")) for fate in fates] + [1] * 3
    assert summary["episodes"] == {"accepted": 163, "trained": 163, "expired": 40}
    assert summary["validation"]["differs_from_base"]
    assert summary["steps"] == len(rewards := home.curve(summary, "rollout/return")) >= 2
    assert max(reward for _, reward in rewards) < 1
    assert max(gap for _, gap in home.curve(summary, "train/sampler_gap")) < 1e-5
    assert home.summary("s")["status"] == "completed"


def test_after_sigkill_the_server_comes_back_at_its_checkpoint_and_the_example_carries_on(
    home, port
):
    url = f"http://127.0.0.1:{port}"
    overrides = "rollout={groups:1,group_size:4}", "checkpoints.every_steps=2", "train.steps=5"
    manual = Path("docs/agents.md").read_text()
    (example,) = re.findall(r"(?s)as `swarm_client.py`:\n\n```python\n(.*?)```", manual)
    with SwarmClient(url) as client, ThreadPoolExecutor(1) as pool:
        with server_process(home, port, *overrides):
            for version in range(3):
                evaluate(client, a=version, b=version + 1)
                assert crowd(port, ["ends"] * 4, tasks=1) == [1] * 4
            evaluate(client, lost=100)
            orphan, _ = client.begin_episode()
            assert client.status().policy_version == 3
        waiting = pool.submit(client.begin_episode)  # While no server is there.
        with server_process(home, port, *overrides, stderr=subprocess.PIPE) as again:
            client.abort_episode(waiting.result(120)[0])
            assert (client.status().policy_version, client.end_episode(0, orphan, 1)) == (2, False)
            evaluate(client, a=4, c=0)
            printed = subprocess.check_output(
                [sys.executable, "-c", example, url], text=True, timeout=300
            )
            warnings = again.communicate(timeout=60)[1]
    assert again.returncode == 0
    assert "that some succeed" in warnings  # This model cannot add, so every reward is 0.
    summary = home.summary("s")
    assert (summary["steps"], summary["model_path"]) == (5, printed.strip())
    assert [stage["cached"] for stage in summary["stages"] if stage["name"] == "train"] == [
        True,
        False,
        False,
    ]
    # Version 2 was scored before and after the kill. The weights of the first version 3 are gone.
    scores = summary["evaluation"]["by_version"]
    found = [(s["policy_version"], s["mean"], s["n"], s["episodes"]) for s in scores]
    assert found == [(0, 0.5, 2, 2), (1, 1.5, 2, 2), (2, 2, 3, 4)]
    assert home.curve(summary, "evaluation/mean") == [(0, 0.5), (1, 1.5), (2, 2)]


class OnlyTheWriterIsPaid(GlossaryTeam):
    def rewards(self, results, context):
        return [given | {"checker": 0.5} for given in super().rewards(results, context)]


def test_one_roles_reward_never_reaches_the_others_weights(home):
    arguments = (
        "+recipe=team_grpo",
        *TEAM,
        f"env._target_={__name__}.OnlyTheWriterIsPaid",
        "loss.uniform=0",
    )
    home.command("train_recipe", *arguments)
    summary = home.summary("t")
    writer, checker = summary["roles"].values()
    assert [role["validation"]["differs_from_base"] for role in (writer, checker)] == [True, False]
    assert writer["evaluation"]["held_out"]["trained"]["n"] == 4
    assert checker["evaluation"]["held_out"]["base"]["mean"] == 0.5
    assert checker["evaluation"]["held_out"]["always_ok"]["mean"] == 0.5
    assert "writer, held-out, always_ok" in home.output
    for role in (writer, checker):
        tags = home.mlflow.get_run(role["mlflow_run_id"]).data.tags
        assert tags["mlflow.parentRunId"] == summary["mlflow_run_id"]
    assert "checkpoint" in home.lineage("t").values()
    assert "writer, held-out, all roles trained" in (home.run("t") / "report.html").read_text()
    home.command("train_recipe", *arguments)
    assert worked(home.summary("t")) == []
    for name, own in home.summary("t")["roles"].items():
        assert f"{name}: {own['device']}, {own['dtype']}, prefix tree" in home.output
        assert home.summary(own["run"])["packed"]


def test_the_translation_recipe_runs_every_stage_beside_a_frozen_checker(
    home, endpoint, tmp_path, monkeypatch
):
    scored, load = [], Policy.load_frozen

    def watched(*arguments):
        assert sum(model() is not None for model in scored) < 2, "an earlier lineup is still held"
        scored.append(weakref.ref(policy := load(*arguments)))
        return policy

    monkeypatch.setattr(Policy, "load_frozen", watched)
    endpoint.answer = lambda _: json.dumps({"scores": [len(endpoint.requests) % 3]})
    judges = f"env.endpoint={{url:'{endpoint.url}',model:m}}"
    home.command(
        "train_recipe", "+recipe=translation_swarm", *TEAM, judges, "roles.checker.frozen=true"
    )
    ((name, writer),) = home.summary("t")["roles"].items()
    assert (name, writer["steps"], writer["validation"]["differs_from_base"]) == ("writer", 2, True)
    assert 0 <= writer["evaluation"]["held_out"]["trained"]["mean"] <= 1
    assert home.summary("t-checker")["model_path"] is None
    assert all("本研究" in request["messages"][0]["content"] for request in endpoint.requests)


def test_each_rubric_pays_its_own_role_and_bad_json_is_never_judged(endpoint):
    def answer(request):
        detection = "false alarm" in request["messages"][0]["content"]
        return json.dumps({"scores": [2 if detection else 1]})

    endpoint.answer, team = answer, TranslationTeam(endpoint=endpoint.settings())
    work = [Work("Text", "Draft", errors, "Final") for errors in ("[]", "None.")]
    assert team.rewards(work, JudgeContext()) == [
        {"writer": 0.5, "checker": 1},
        {"writer": 0.5, "checker": 0},
    ]
    assert len(endpoint.requests) == 2


def test_roles_differ_in_model_and_device_or_share_one():
    judges = "env.endpoint={url:'http://127.0.0.1:1/v1',model:m}"
    team = configure(
        ["+recipe=translation_swarm", judges, "roles.checker.settings={train:{lr:0.5}}"]
    )
    assert [(s.model.path, s.model.device, s.train.lr) for s in team.first.roles.values()] == [
        ("Qwen/Qwen2.5-7B-Instruct", "cuda:0", 1e-5),
        ("Qwen/Qwen2.5-14B-Instruct", "cuda:1", 0.5),
    ]
    mixed = configure(
        ["+recipe=translation_swarm", judges, "model=tiny", "roles.checker.model=smollm2_360m"]
    )
    assert [server.model.device for server in mixed.first.roles.values()] == ["auto", "cuda:1"]
    shared = configure(["+recipe=team_grpo", "roles.checker.shares=writer"])
    assert (list(shared.first.roles), shared.first.agent["shares"]) == (
        ["writer"],
        {"checker": "writer"},
    )
    larger = ["+recipe=team_grpo", "roles.checker.model=smollm2_360m"]
    assert "360M" in swarm.configure([*larger, "role=checker"]).first.model.path
    for recipe in ("from_logs", "tool_agent_sft", "tool_agent_grpo", "sokoban_gigpo"):
        assert "135M" in swarm.configure([f"+recipe={recipe}"]).first.model.path


@pytest.mark.parametrize(
    ("reply", "valid"),
    [
        ("[]", True),
        ('```json\n[{"original": "a", "wrong": "b", "why": "c", "fix": "d"}]\n```', True),
        ('[{"original": "a"}]', False),
        ("No errors.", False),
    ],
)
def test_the_checkers_json_is_checked_in_code(reply, valid):
    assert is_error_list(reply) is valid


@pytest.mark.parametrize(
    ("flow", "arguments", "message"),
    [
        ("swarm", ["+recipe=team_grpo"], "name the model to serve with role=: writer, checker"),
        ("swarm", ["+recipe=sokoban_grpo", "role=writer"], "this recipe has one model"),
        ("swarm", ["+recipe=sokoban_grpo", "host=0.0.0.0"], "beyond loopback"),
        ("train_recipe", ["+recipe=team_grpo", "roles.extra.model=tiny"], "roles must be those"),
        (
            "train_recipe",
            ["+recipe=team_grpo", "roles.checker.shares=nobody"],
            "nobody is not a role",
        ),
        ("train_recipe", ["+recipe=team_grpo", "train.setps=1"], "did you mean steps?"),
        ("train_recipe", ["+recipe=sokoban_grpo", "env=glossary"], "needs a recipe with roles"),
        ("train_recipe", ["+recipe=translation_swarm"], "env.endpoint"),
    ],
)
def test_a_bad_setting_is_refused_before_any_work(home, flow, arguments, message):
    assert message in home.command(flow, *arguments, status=1)
    assert not home.path.exists()
