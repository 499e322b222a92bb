"""The collector, the rubric judge and the recorder against a real OpenAI-compatible server."""

import json

import openai

from components.judges import RubricJudge, judge_episodes
from components.logs import record
from tests.logs import chat, one, read, say

FEW = ["collect.tasks=2", "collect.attempts=1", "agent.max_new_tokens=8", "filter=none"]


def endpoint_of(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key=server.key) as client:
        model = client.models.list().data[0].id
    return {"url": f"{server.url}/v1", "model": model, "key_variable": "VLLM_API_KEY"}


def test_logs_are_collected_from_an_endpoint_and_through_the_sampler(home, server):
    settings = [f"collect.endpoint.{key}={value}" for key, value in endpoint_of(server).items()]
    home.command("curate", "env=shop", "collect.source=endpoint", *settings, *FEW, "run.name=a")
    home.command(
        "train_recipe",
        *("+recipe=tool_agent_sft", "collect.source=model", *FEW, "train.steps=1", "run.name=b"),
        *("sampler=vllm", f"sampler.urls=['{server.url}']", "sampler.context_tokens=1024"),
        "evaluation={proxy_size:1,held_out:false}",
    )
    for name in "ab":
        logs = read(home.run(name) / "kept.jsonl")[0]
        assert [(log.reward, log.messages[2]["role"]) for log in logs] == [(-1, "assistant")] * 2
        assert all(log.metadata["total_tokens"] > 8 for log in logs)


def test_a_rubric_verdict_is_read_from_a_real_reply(server):
    """So small a model cannot grade, so the server holds it to one verdict."""
    extra = {"structured_outputs": {"choice": [json.dumps({"scores": [10]})]}}
    judge = RubricJudge(criteria="Be kind.", endpoint=endpoint_of(server) | {"extra": extra})
    assert judge_episodes(judge, [one(chat()).episode()])[0].scores == {"reward": 1}


def test_a_real_stream_is_recorded_as_it_was_read(server, tmp_path):
    endpoint, path = endpoint_of(server), tmp_path / "logs.jsonl"
    request = {"model": endpoint["model"], "messages": [say("user", "Hi")], "max_tokens": 6}
    with (
        openai.OpenAI(base_url=endpoint["url"], api_key=server.key) as client,
        record(client, path) as episode,
    ):
        chunks = episode.client.chat.completions.create(**request, stream=True)
        text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert read(path)[0][0].messages[1]["content"] == text != ""
