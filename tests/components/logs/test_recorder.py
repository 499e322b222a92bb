import asyncio

import openai
import pytest

from components.common.errors import RollforgeError
from components.common.messages import for_api
from components.logs import record
from tests.logs import WEATHER, one, read, say, tool_chat
from tests.scripted_endpoint import calling

OPENING = tool_chat()["messages"][:2]


@pytest.fixture
def client(endpoint):
    def answer(request):
        if request["messages"][-1]["role"] == "tool":
            return "It is 4 degrees in Oslo."
        return calling("weather", {"city": "Oslo"}, content="Let me look.")

    endpoint.answer = answer
    with openai.OpenAI(base_url=endpoint.url, api_key="k") as made:
        yield made


def agent(client):
    messages = list(OPENING)
    while True:
        response = client.chat.completions.create(model="m", messages=messages, tools=[WEATHER])
        messages.append(reply := response.choices[0].message)
        if not reply.tool_calls:
            return
        messages.append(say("tool", "4 degrees", tool_call_id=reply.tool_calls[0].id))


def test_a_users_own_loop_becomes_one_trajectory(client, tmp_path):
    with record(client, path := tmp_path / "new" / "logs.jsonl", task_id="t") as episode:
        agent(episode.client)
        episode.reward = 1
    agent(client)  # Their own client records nothing.
    (log,), bad = read(path)
    assert (log.messages, log.tools, bad) == (one(tool_chat()).messages, [WEATHER], [])
    assert (log.task, log.reward, log.metadata["total_tokens"]) == ("t", 1, 20)
    assert log.metadata["seconds"] > 0


def test_streamed_and_async_calls_are_recorded(client, endpoint, tmp_path):
    request = {"model": "m", "messages": OPENING}
    with record(client, path := tmp_path / "logs.jsonl") as episode:
        chunks = list(episode.client.chat.completions.create(**request, stream=True))
        with episode.client.chat.completions.stream(**request) as stream:
            stream.get_final_completion()

    async def later():
        async with openai.AsyncOpenAI(base_url=endpoint.url, api_key="k") as own:
            with record(own, path) as episode:
                await episode.client.chat.completions.create(**request)
                async for _ in await episode.client.chat.completions.create(**request, stream=True):
                    pass

    asyncio.run(later())
    assert len(chunks) > 10
    expected = one(tool_chat()).messages[:3]
    assert [list(map(for_api, log.messages)) for log in read(path)[0]] == [expected] * 4


def test_other_ways_to_call_are_recorded_and_silence_is_reported(client, tmp_path, caplog):
    request = {"model": "m", "messages": OPENING, "functions": [WEATHER["function"]]}
    with record(client, path := tmp_path / "logs.jsonl") as episode:
        episode.client.with_options(timeout=30).chat.completions.create(**request)
        episode.client.chat.completions.with_raw_response.create(**request).parse()
        stream = episode.client.chat.completions.create(**request, stream=True)
        while not next(stream).choices[0].finish_reason:
            pass
    assert [log.tools for log in read(path)[0]] == [[WEATHER]] * 3
    with record(client, path):
        agent(client)
    assert "nothing was recorded" in caplog.text


def test_an_episode_that_raises_is_kept_even_after_a_cut_off_line(client, tmp_path):
    (path := tmp_path / "logs.jsonl").write_text('{"messages": [{"ro')
    with pytest.raises(RollforgeError, match="not a finite"), record(client, path) as episode:
        agent(episode.client)
        episode.reward = float("nan")
    (log,), bad = read(path)
    assert (log.reward, log.metadata["end_reason"], len(bad)) == (None, "error", 1)
