import asyncio
import json
import shlex
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from components.common.errors import RollforgeError
from components.common.interrupt import Interrupt, Interrupted
from components.common.messages import make_call
from components.envs.tools import OwnTasksEnv
from flows.cli.overrides import load
from tasks.config.trust import check_stored_targets
from tests.adapters.support import closed_port, play, playing, serving
from tests.logs import write_lines

SERVER = Path(__file__).with_name("mcp_server.py")
COMMAND = shlex.join([sys.executable, str(SERVER)])


def double(n: int) -> int:
    return 2 * n


def triple(n: int) -> int:
    return 3 * n


def own_env(tmp_path, mcp=COMMAND, **settings):
    task = {"prompt": "Triple 4", "answer": 12, "must_call": ["triple"]}
    return OwnTasksEnv(tasks=str(write_lines(tmp_path / "t.jsonl", [task])), mcp=mcp, **settings)


def calling(*calls, then=lambda results: results[0]):
    """A rule that makes these calls, and then answers with `then(results)`."""

    def rule(messages):
        if results := [m["content"] for m in messages if m["role"] == "tool"]:
            return then(results)
        made = [make_call("", name, json.dumps(arguments)) for name, arguments in calls]
        return {"role": "assistant", "content": "", "tool_calls": made}

    return rule


def results_of(episode):
    return [(m["content"], m["is_error"]) for m in episode.messages if m["role"] == "tool"]


def survivors(pids, seconds=1.0):
    deadline = time.monotonic() + seconds
    while True:
        alive = []
        for pid in pids:
            with suppress(psutil.NoSuchProcess):
                alive += [pid] * (psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE)
        if not alive or time.monotonic() > deadline:
            return alive
        time.sleep(0.05)


def test_a_batch_shares_one_server_whose_tools_work_beside_python_ones(tmp_path):
    env = own_env(tmp_path, tools=[f"{__name__}.double"], tool_seconds=1)
    calls = [("triple", {"n": 4}), ("double", {"n": 4}), ("fork", {})]
    calls += [("refuse", {}), ("triple", {"n": "x"}), ("hang", {})]
    episodes = play(env, env.all_problems(), calling(*calls), episodes=3)
    tripled, doubled, forked, refused, mistyped, hung = results_of(episodes[0])
    assert (tripled, doubled) == (("12", False), ("8", False))
    assert refused[1] and "out of stock" in refused[0]
    assert mistyped[1] and "valid integer" in mistyped[0]
    assert hung == ("Error: no result after 1 seconds", True)
    assert all(episode.success for episode in episodes)
    assert episodes[0].tools[-1]["function"] == {
        "name": "triple",
        "description": "Three times a number.",
        "parameters": {
            "type": "object",
            "properties": {"n": {"type": "integer"}},
            "required": ["n"],
        },
    }
    pids = {pid for episode in episodes for pid in results_of(episode)[2][0].split()}
    assert (len(pids), forked[1], survivors(pids)) == (1 + 3, False, [])
    assert SERVER in env.files()


def test_a_server_at_a_url_serves_tools_and_its_loss_is_not_the_models_fault(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving([sys.executable, SERVER], tmp_path) as url:
        env = own_env(tmp_path, f"{url}/mcp")
        assert play(env, env.all_problems(), calling(("triple", {"n": 4})))[0].success
        clashing = own_env(tmp_path, f"{url}/mcp", tools=[f"{__name__}.triple"])
        with pytest.raises(RollforgeError, match="two tools have the same name, triple"):
            play(clashing, env.all_problems(), calling())
        (lost,) = play(env, env.all_problems(), calling(("crash", {})))
    assert lost.is_set_aside
    assert f"env.mcp={url}/mcp: the server was lost" in lost.error


def test_a_crash_sets_episodes_aside_and_the_next_batch_has_a_new_server(tmp_path):
    env = own_env(tmp_path)
    (lost,) = play(env, env.all_problems(), calling(("crash", {})))
    assert lost.is_set_aside
    assert "the server was lost" in lost.error
    assert play(env, env.all_problems(), calling(("triple", {"n": 4})))[0].success


def test_a_stop_while_the_server_is_starting_ends_it(tmp_path):
    env = own_env(tmp_path, f"sh -c 'echo $$ > {tmp_path}/pid; exec sleep 60'")
    interrupt, pid = Interrupt(), tmp_path / "pid"

    async def stopped():
        batch = asyncio.create_task(playing(env, env.all_problems(), calling(), episodes=2))
        while not (pid.exists() and pid.read_text()):
            await asyncio.sleep(0.02)
        interrupt.request()
        await batch

    with pytest.raises(Interrupted):
        interrupt.run(stopped())
    assert survivors([pid.read_text()]) == []


def test_a_killed_run_leaves_no_server(tmp_path):
    script = f"""
import pathlib, time
from tests.adapters.test_mcp import calling, own_env, play
env = own_env(pathlib.Path({str(tmp_path)!r}), ["sh -c " + {shlex.quote(COMMAND + "; sleep 60")!r}])
wait = lambda results: print(results[0], flush=True) or time.sleep(60)
play(env, env.all_problems(), calling(("fork", {{}}), then=wait))
"""
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=SERVER.parents[2]) as run:
        assert run.stdout.readline()
        pids = [child.pid for child in psutil.Process(run.pid).children(recursive=True)]
        run.kill()
    assert len(pids) >= 3
    assert survivors(pids, seconds=5) == []


def test_a_server_that_cannot_start_is_named_with_its_last_words(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with pytest.raises(RollforgeError, match="there is no program called no-such-server"):
        own_env(tmp_path, "no-such-server --stdio").check_ready()
    env = own_env(tmp_path, "sh -c 'echo the key is missing >&2'")
    assert "It printed: the key is missing" in play(env, env.all_problems(), calling())[0].error
    with closed_port() as port:
        env = own_env(tmp_path, f"http://127.0.0.1:{port}/mcp")
        error = play(env, env.all_problems(), calling())[0].error
    assert f"{port}/mcp: the server gave no tools" in error


def test_without_the_library_the_error_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    with pytest.raises(RollforgeError, match=r"needs the extra.*\[mcp\]"):
        own_env(tmp_path).check_ready()
    own_env(tmp_path, mcp=[]).check_ready()


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("npx -y @a/b --root=/x,y", "npx -y @a/b --root=/x,y"),
        ("['python s.py','http://127.0.0.1:1/mcp']", ["python s.py", "http://127.0.0.1:1/mcp"]),
    ],
)
def test_a_command_line_is_read_as_it_was_typed(typed, read):
    assert load("command", [f"env.mcp={typed}"], [])["env"]["mcp"] == read


def test_a_stored_config_may_name_no_server_and_no_scorer_that_runs_replies():
    tools = {"_target_": "components.envs.tools.OwnTasksEnv", "mcp": []}
    check_stored_targets({"env": tools}, "m")
    check_stored_targets({"env": {"_target_": "components.envs.textarena.TextArenaEnv"}}, "m")
    for env in (
        tools | {"mcp": ["python s.py"]},
        tools | {"mcp": "http://127.0.0.1:1/mcp"},
        {"_target_": "components.envs.openenv.OpenEnv", "url": "http://127.0.0.1:1"},
        {"_target_": "components.envs.reasoning_gym.ReasoningGymEnv", "task": "countdown"},
    ):
        with pytest.raises(RollforgeError, match="trust_code=true"):
            check_stored_targets({"env": env}, "m")
