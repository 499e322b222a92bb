"""A user's function, played against a real model through the endpoint on loopback."""

import asyncio
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest
from pydantic import ValidationError

from components.agents.function import FunctionAgent
from components.agents.play import play_batch
from components.agents.trial import try_out
from components.common import inline
from components.common.errors import NonFiniteError, RollforgeError
from components.common.user_code import PlayLimits
from components.envs.rows import RowsEnv
from components.sampling.endpoint import Endpoint, EndpointSettings
from components.sampling.endpoint_model import EndpointChatModel
from components.types import POLICY
from tests.logs import WEATHER, say, write_lines
from tests.support import load_model, save_model

HTTP = httpx.Client(trust_env=False, timeout=60)


def ask(endpoint, text="Hi", **fields):
    body = {"model": endpoint.model, "messages": [say("user", text)]} | fields
    headers = {"Authorization": f"Bearer {endpoint.api_key}"}
    response = HTTP.post(f"{endpoint.base_url}/chat/completions", json=body, headers=headers)
    if response.is_error:
        raise OSError(f"{response.status_code} {response.json()['error']['message']}")
    return response.json()["choices"][0]["message"]["content"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return load_model(save_model(tmp_path_factory.mktemp("model"), max_position_embeddings=500))


@pytest.fixture
def env(tmp_path):
    rows = [{"prompt": f"Task {n}", "n": n} for n in range(60)]
    return RowsEnv(data=str(write_lines(tmp_path / "rows.jsonl", rows)))


@pytest.fixture
def agent(monkeypatch):
    def of(solve, **settings):
        monkeypatch.setitem(inline.registered, "solve", solve)
        return FunctionAgent(function=f"{inline.__name__}.solve", **settings)

    return of


@pytest.fixture
def play(model, env, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def run(agent, problems=3, episodes=1, policy=None, **limits):
        models, some = {POLICY: policy or model.chat_model(1.0, 4)}, env.all_problems()[:problems]
        playing = play_batch(agent, env, some, models, episodes, 0, limits=PlayLimits(**limits))
        return asyncio.run(playing)[0]

    return run


@pytest.mark.parametrize("is_async", [False, True])
def test_an_episode_holds_the_calls_the_reward_and_the_row(agent, play, is_async):
    endpoints = []

    def solve(row, endpoint):
        endpoints.append(endpoint)
        ask(endpoint, ask(endpoint, row.pop("prompt")) + "?")
        return row.pop("n") / 2

    async def solve_async(row, endpoint):
        return await asyncio.to_thread(solve, row, endpoint)

    episodes = play(agent(solve_async if is_async else solve))
    assert [(e.row, [t.reward for t in e.turns], e.success) for e in episodes] == [
        ({"n": n}, [0, n / 2], n == 2) for n in range(3)
    ]
    assert episodes[1].messages[0] == say("user", "Task 1")
    with pytest.raises(OSError, match="401"):
        ask(endpoints[0])


def test_parallel_calls_no_calls_and_uneven_timing_repeat_bit_for_bit(
    agent, play, model, monkeypatch
):
    def solve(row, endpoint):
        for text in [row["prompt"], "Again"][: row["n"]]:
            time.sleep(random.random() / 4)
            with ThreadPoolExecutor(3) as pool:
                list(pool.map(lambda text: ask(endpoint, text), [text, text, "Other"]))
        return 1

    monkeypatch.setattr("components.agents.function._SETTLE_SECONDS", 1)  # For a busy machine.
    sizes, generate = [], model.engine.generate
    monkeypatch.setattr(model.engine, "generate", lambda r: sizes.append(len(r)) or generate(r))
    first, again = (play(agent(solve), episodes=2) for _ in range(2))
    assert (first, sizes) == (again, [12, 6] * 2)
    assert [(len(e.turns), e.env_return) for e in first[::2]] == [(1, 1), (3, 1), (6, 1)]
    assert len({turn.completion.ids for e in first[2:4] for turn in e.turns}) == 6


@pytest.mark.parametrize("concurrency", [1, 3])
def test_no_more_than_concurrency_functions_run_at_once_and_none_is_stuck(agent, play, concurrency):
    running, counts = set(), []

    def solve(row, endpoint):
        running.add(row["n"])
        ask(endpoint)
        counts.append(len(running))
        running.remove(row["n"])
        return 1

    episodes = play(agent(solve), problems=7, concurrency=concurrency, timeout_seconds=20)
    assert ([e.end_reason for e in episodes], max(counts)) == (["done"] * 7, concurrency)


def test_episodes_that_wait_for_each_other_give_up_lockstep_and_say_so(agent, play, caplog):
    lock = threading.Lock()

    def solve(row, endpoint):
        with lock:
            return len(ask(endpoint))

    episodes = play(agent(solve, lockstep_seconds=0.3), problems=4, timeout_seconds=20)
    assert [episode.end_reason for episode in episodes] == ["done"] * 4
    assert "set agent.lockstep_seconds=0" in caplog.text


def test_the_loop_that_run_sync_leaves_open_is_closed(agent, play):
    from agents import Agent, OpenAIProvider, RunConfig, Runner

    loops = []

    def solve(_row, endpoint):
        provider = OpenAIProvider(base_url=endpoint.base_url, api_key=endpoint.api_key)
        config = RunConfig(model_provider=provider, tracing_disabled=True)
        with suppress(Exception):  # The reply is cut off.
            Runner.run_sync(Agent(name="a"), "Hi", run_config=config)
        loops.append(asyncio.get_event_loop())
        return 1

    play(agent(solve), problems=1)  # The library loads in one thread, as in a run's trial.
    assert [len(episode.messages) for episode in play(agent(solve))] == [2] * 3
    assert [loop.is_closed() for loop in loops] == [True] * 4


def test_each_fault_sets_only_its_own_episode_aside(agent, play):
    def solve(row, endpoint):
        ask(endpoint, "x" * 600 if row["n"] == 1 else "Hi")
        while row["n"] == 2:
            time.sleep(0.01)
        while row["n"] == 3:
            ask(endpoint)
        return {0: 1, 4: float("nan"), 5: None}[row["n"]]

    episodes = play(agent(solve, max_calls=3), problems=7, timeout_seconds=2)
    assert [episode.end_reason for episode in episodes] == [
        *("done", "context_full", "timeout", "exception", "bad_reward", "bad_reward", "exception")
    ]
    assert "time.sleep(0.01)" in episodes[2].error
    assert "agent.max_calls" in episodes[3].error


@pytest.mark.parametrize("error", [NonFiniteError("NaN"), MemoryError("NaN")])
def test_a_function_cannot_hide_the_samplers_failure(agent, play, model, monkeypatch, error):
    def solve(row, endpoint):
        with suppress(OSError):
            ask(endpoint)
        return 0

    def fail(_requests):
        raise error

    monkeypatch.setattr(model.engine, "generate", fail)
    with pytest.raises(type(error), match="NaN"):
        play(agent(solve))


def test_a_function_that_never_calls_the_model_is_scored_with_a_warning(agent, play, caplog):
    assert [episode.env_return for episode in play(agent(lambda row, _: row["n"]))] == [0, 1, 2]
    assert "never called the model" in caplog.text


def test_another_endpoint_can_play_and_is_asked_for_the_same_form(agent, play, endpoint):
    def solve(row, own):
        given = {"response_format": {"type": "json_object"}, "stop": "x", "tool_choice": "none"}
        return len(ask(own, tools=[WEATHER], **given))

    endpoint.answer = lambda _: "{}"
    teacher = EndpointChatModel(Endpoint(EndpointSettings(**endpoint.settings())))
    assert play(agent(solve), problems=1, policy=teacher)[0].env_return == 2
    (sent,) = endpoint.requests
    assert (sent["stop"], sent["tool_choice"], sent["tools"]) == (["x"], "none", [WEATHER])
    assert sent["response_format"]["json_schema"]["schema"] == {"type": "object"}


def test_a_wrong_signature_is_refused_with_the_settings(agent):
    with pytest.raises(
        ValidationError, match=r"solve\(row\) cannot be called as .*\(row, endpoint"
    ):
        agent(lambda row: 1)


def test_the_trial_calls_a_sound_function_once_and_shows_a_mistake_with_no_model(agent, env):
    def trial(solve):
        asyncio.run(try_out(agent(solve), env, PlayLimits()))

    replies = []
    trial(lambda row, endpoint: replies.append(ask(endpoint)) or 1)
    assert replies == ["42"]
    trial(lambda row, endpoint: ask(endpoint, tools=[WEATHER], tool_choice="required")["no"])
    with pytest.raises(RollforgeError, match=r"a trial before training .* KeyError: 'answer'"):
        trial(lambda row, endpoint: ask(endpoint) == row["answer"])
    with pytest.raises(RollforgeError, match=r"a trial before training .* 400 n=2"):
        trial(lambda row, endpoint: ask(endpoint, n=2))
