import json

import pytest

from components.logs.trace import read_traces
from components.models.card import read_card
from flows import weave
from tests.flows.home import worked
from tests.logs import read
from tests.scripted_endpoint import refusal
from tests.weave import block_for

SMALL = [
    *("+recipe=weave_bootstrap", "model=tiny", "model.scratch={layers:1,width:16,heads:2}"),
    *("env.max_turns=1", "env.train_tasks=[number]", "env.blocks.action.candidates=4"),
    *(f"env.blocks.{kind}.max_tokens=2" for kind in ("orientation", "action")),
    *("collect={tasks:3,batch:2}", "sleep.rehearsals=1", "dpo.steps=1", "run.name=w"),
    "evaluation={proxy_size:2,held_out_size:3}",
]


@pytest.fixture
def teacher(endpoint):
    """Its actions are sound, or not Python."""

    def answer(request):
        if request.get("logprobs"):
            rows = [{"token": "Yes", "logprob": -0.1}, {"token": "No", "logprob": -3}]
            choice = {"message": {}, "logprobs": {"content": [{"top_logprobs": rows}]}}
            return 200, json.dumps({"choices": [choice]}), {}
        seed = request["seed"]
        code = f"print(guess({seed % 9 + 1}))" if seed % 2 else "guess("
        return block_for(request["messages"], lambda _: code)

    endpoint.answer = answer
    settings = [f"collect.endpoint.{key}={value}" for key, value in endpoint.settings().items()]
    return [*SMALL, "collect.source=endpoint", *settings]


def test_two_rounds_on_a_stronger_models_traces_end_in_a_scored_model(home, teacher, endpoint):
    home.command("train_recipe", *teacher)
    summary = home.summary("w")
    assert [one["adopted"] for one in summary["rounds"]] == ["w-round-1-dpo", "w-round-2-dpo"]
    assert summary["model_path"] == home.summary("w-round-2-dpo")["model_path"]
    held_out = summary["evaluation"]["held_out"]
    assert {(s["metric"], s["n"]) for s in (held_out["trained"], held_out["base"])} == {
        ("sound_actions", 3)
    }
    figures = summary["benchmark"]["trained"]
    assert (figures["success"]["mean"], figures["scores"]["refused"]) == (0, 1)
    assert set(figures["by_type"]) <= {"repair", "maze", "towers"}
    assert sum(name.startswith("number-") for name in read_card(home.run("w") / "model").seen) == 6

    path = home.run("w-round-1-traces") / "traces.weave"
    traces = [trace for _, trace in read_traces(path.read_text(), "f")]
    assert [trace.facts.get("synthetic") for trace in traces] == [None, None, None, True]
    assert all(len(trace.facts["review"]) == 2 for trace in traces)
    pairs = read(home.run("w-round-1-dpo") / "kept.jsonl")[0]
    assert {pair.rejected[-1]["content"] for pair in pairs} == {"def action():\n    guess("}

    asked = len(endpoint.requests)
    home.command("train_recipe", *teacher)
    assert len(endpoint.requests) == asked
    assert worked(home.summary("w")) == worked(home.summary("w-round-2-sft")) == []

    home.command("curate", f"input={path}", "filter=none", "run.name=c")
    assert home.summary("c")["counts"]["read"] == 4
    home.command("evaluate", "source=w", "evaluation.held_out_size=3", "run.name=e")
    assert home.summary("e")["unseen"] == held_out["trained"]


def test_a_model_that_is_worse_on_the_proxy_is_not_adopted(home, teacher, monkeypatch):
    score = weave.score_model

    def flattering(*arguments, **keywords):
        scored = score(*arguments, **keywords)
        return scored.model_copy(update={"info": {"score": scored.info["score"] | {"mean": 0.01}}})

    monkeypatch.setattr(weave, "score_model", flattering)
    home.command("train_recipe", *teacher, "dpo=null")
    summary = home.summary("w")
    assert [one["adopted"] for one in summary["rounds"]] == [None, None]
    assert (summary["status"], summary["model_path"]) == ("stopped_early", None)
    bases = [home.summary(f"w-round-{n}-sft")["stages"][0]["digest"] for n in (1, 2)]
    assert bases[0] == bases[1]


def test_a_model_that_writes_nothing_usable_ends_the_run_cleanly(home):
    search = "env.search={method:tree,step_tokens:1}"
    output = home.command("train_recipe", *SMALL, search, "rounds=1", "sandbox=none")
    assert "has nothing for SFT" in output
    assert "with sandbox=none" in output
    assert home.summary("w")["rounds"][0]["traces"]["played"] == 3


def test_a_teacher_that_fails_stops_the_run_and_costs_no_finished_batch(home, teacher, endpoint):
    sound = endpoint.answer

    def second_batch_fails(request):
        done = list((home.path / "store").glob("traces/*"))
        return refusal(500) if done else sound(request)

    endpoint.answer = second_batch_fails
    assert "max_failure_share" in home.command("train_recipe", *teacher, status=1)
    endpoint.answer = sound
    home.command("train_recipe", *teacher, "rounds=1", "dpo=null", "evaluation.held_out=false")
    stages = home.summary("w-round-1-traces")["stages"]
    assert [stage["cached"] for stage in stages if stage["name"] == "run"] == [True, False]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["+recipe=sokoban_grpo", "env=weave"], "off-policy"),
        (["+recipe=tool_agent_sft", "env=weave"], "only +recipe=weave_bootstrap"),
        ([*SMALL, "env.train_tasks=[chess]"], "chess is no bootstrap file"),
        ([*SMALL, "sandbox=off"], "env.sandbox=off"),
        ([*SMALL, "env.blocks.action.candidate=2"], "did you mean candidates"),
    ],
)
def test_a_bad_setting_is_refused_at_once(home, arguments, said):
    assert said in home.command("train_recipe", *arguments, status=1)


def test_without_bubblewrap_nothing_starts(home, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "apt install bubblewrap" in home.command("train_recipe", *SMALL, status=1)
    assert not home.run("w-round-1-traces").exists()
