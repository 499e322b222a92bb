"""What one path promises: each feature works for every kind of recipe."""

import pytest

from tests.flows.home import SMALL, Home, worked
from tests.flows.test_kills import Process
from tests.logs import write_lines

TINY = [*SMALL[1:3], "run.name=a", "checkpoints.every_steps=2", "guard.enabled=false"]
SCORED = "evaluation={proxy_banks:1,proxy_size:2,held_out_size:2}"


@pytest.fixture(params=["grpo", "sft", "dpo", "two phases"])
def recipe(request, tmp_path):
    """The arguments of a run whose last phase takes six steps."""
    pairs = [{"prompt": f"Task {n}", "chosen": "Yes " * n, "rejected": "No"} for n in range(1, 9)]
    logs = ["+recipe=from_logs", f"input={write_lines(tmp_path / 'pairs.jsonl', pairs)}"]
    logs += ["train={steps:6,schedule:constant,warmup_share:0,batch_size:2}"]
    shop = ["+recipe=tool_agent_sft_grpo", "collect.tasks=4", "agent.max_new_tokens=2"]
    shop += ["phases.sft.train={steps:1,batch_size:1}", "train.steps=6", "phases.grpo.filter=none"]
    # So small a model never solves a task, and the entropy bonus gives GRPO a gradient.
    shop += ["rollout={groups:1,group_size:2}", "loss.entropy=0.1"]
    own = {
        "grpo": [*SMALL, "train.steps=6"],
        "sft": logs,
        "dpo": [*logs, "loss=dpo"],
        "two phases": shop,
    }
    return [*own[request.param], *TINY, SCORED]


def last_weights(home, name):
    return (max(home.checkpoints(name).items())[1] / "weights.safetensors").read_bytes()


def test_a_recipe_is_cached_resumed_replayed_and_rehearsed(home, recipe, tmp_path, capsys):
    home.command("train_recipe", *recipe)
    first = home.summary("a")
    assert (first["steps"], first["validation"]["differs_from_base"]) == (6, True)

    home.command("train_recipe", *recipe, "run.name=again")
    assert (worked(home.summary("again")), home.summary("again")["lineage"]) == (
        [],
        first["lineage"],
    )

    killed = Home(tmp_path / "killed", capsys)
    process = Process(killed, *recipe, share=True)
    process.wait_for(lambda: killed.checkpoints("a"))  # Those of the last phase.
    process.kill()
    process.finish()
    assert max(killed.checkpoints("a")) < 6
    killed.command("train_recipe", *recipe)
    assert killed.summary("a")["weights_digest"] == first["weights_digest"]
    assert last_weights(killed, "a") == last_weights(home, "a")

    assert "the same weights as a" in home.command("replay", "source=a")
    replay = home.summary("a-replay")
    assert not any(stage["cached"] for stage in replay["stages"])

    longer = "train.steps=8", "train.lr=1e-5", "resume_from=a", "run.name=longer"
    own = [text.replace("train.lr", "phases.grpo.train.lr") for text in longer]
    home.command("train_recipe", *recipe, *(own if "phases" in first else longer))
    resumed = home.summary("longer")
    assert (resumed["resumed_from"]["step"], worked(resumed).count("train")) == (6, 1)
    assert home.curve(resumed, "train/lr") == [(7, 1e-5), (8, 1e-5)]

    home.command("train_recipe", *recipe, "rehearse=true")
    rehearsal = home.summary("a-rehearsal")
    assert (rehearsal["steps"], rehearsal["validation"]["passed"]) == (3, True)
    assert sorted(home.checkpoints("a-rehearsal")) == [1, 3]  # It stopped, and was restored.
    assert rehearsal["estimate"]["steps"] == sum(p["steps"] for p in first.get("phases", [first]))
    assert rehearsal["estimate"]["minutes"] > 0


def test_a_phase_that_stopped_early_is_reported_and_is_final_for_resume_from(home):
    phases = "+phases={a:{filter:min_p,early_stop:{empty_batches:1}},b:{filter:none}}"
    given = [text for text in SMALL if text != "filter=none"]
    given += [phases, "env.reply=reasoning", "agent.max_new_tokens=1", "train.steps=2", SCORED]
    home.command("train_recipe", *given, "run.name=first")
    first = home.summary("first")
    assert (first["status"], first["stop_reason"][:13]) == ("stopped_early", "a: early stop")
    home.command("train_recipe", *given, "resume_from=first", "train.steps=3", "run.name=longer")
    assert [phase["steps"] for phase in home.summary("longer")["phases"]] == [1, 3]
