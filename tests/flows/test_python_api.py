"""`import rollforge`, from a script and from a real Jupyter kernel."""

import json
import subprocess
import sys
import time

import pytest
import rollforge
from jupyter_client.manager import start_new_kernel

from tests.flows.home import SMALL, worked
from tests.logs import chat, tool_chat, write_lines


def test_importing_it_and_reading_logs_import_no_torch_and_no_prefect(tmp_path):
    path = write_lines(tmp_path / "logs.jsonl", [chat()])
    program = "import rollforge, sys; print(len([*rollforge.read_logs(sys.argv[1])]), *sys.modules)"
    count, *modules = subprocess.check_output(
        [sys.executable, "-c", program, path], text=True
    ).split()
    assert (count, {"torch", "prefect", "mlflow"} & set(modules)) == ("1", set())


def test_train_shares_the_command_lines_cache_and_its_result_can_be_read(home):
    result = rollforge.train("sokoban_grpo", SMALL[1:], home=home.path, name="1.10")
    assert result.summary == {
        k: v for k, v in home.summary("1.10").items() if k != "format_version"
    }
    assert (result.model_path / "model.safetensors").exists()
    episodes, held_out = result.episodes(), result.summary["evaluation"]["held_out"]["trained"]
    assert (len(episodes), episodes["success"].mean()) == (24, held_out["mean"])
    assert (episodes["reward"] > 0).to_list() == episodes["success"].to_list()
    assert worked(home.train("b")) == []

    scored = rollforge.evaluate("1.10", ["evaluation.held_out_size=24"], home=home.path, name="e")
    assert (scored.summary["score"], len(scored.episodes())) == (held_out, 24)
    found = rollforge.runs(home.path)
    assert [(run.name, run.summary["status"]) for run in found] == [
        (name, "completed") for name in ("1.10", "b", "e")
    ]


def test_read_logs_gives_the_rows_that_curate_keeps(home, tmp_path):
    records = [
        chat(reward=1, id=7, extra={"a": 1}),
        tool_chat(),
        *[chat(f"Q{n}") for n in range(4)],
    ]
    path = write_lines(tmp_path / "my logs, [v1].jsonl", [*records, {"text": "?"}])
    result = rollforge.curate(path, ["filter=none", "judge=none"], home=home.path)
    kept = (result.path / "kept.jsonl").read_text().splitlines()
    assert list(rollforge.read_logs(path)) == list(map(json.loads, kept))
    assert (len(kept), len(result.episodes()), result.model_path) == (6, 6, None)
    with pytest.raises(rollforge.RollforgeError, match=r"\.jsonl:7: unknown format"):
        list(rollforge.read_logs([path], max_bad_share=0))


@pytest.mark.parametrize("mistake", ["train.stpes=3", "model=huge", "resume_from=nobody", "seed"])
def test_a_mistake_raises_the_message_that_the_command_prints(home, mistake):
    printed = home.command("train_recipe", *SMALL, mistake, status=1)
    with pytest.raises(rollforge.RollforgeError) as raised:
        rollforge.train("sokoban_grpo", [*SMALL[1:], mistake], home=home.path)
    assert f"error: {raised.value}\n" == printed


def test_in_a_notebook_an_interrupt_saves_a_checkpoint_and_the_next_cell_carries_on(home, tmp_path):
    def cell(steps):
        overrides = [*SMALL[1:], f"train.steps={steps}", "guard.enabled=false"]
        return (
            f"r = rollforge.train('sokoban_grpo', {overrides}, home={str(home.path)!r}, name='a')"
        )

    manager, kernel = start_new_kernel(cwd=str(tmp_path), startup_timeout=120)
    try:
        # Waiting for a reply also discards those to the client's repeated greetings.
        kernel.execute_interactive("import asyncio, rollforge; asyncio.get_running_loop()")
        kernel.execute(cell(10**6))
        while not home.checkpoints("a"):
            assert not kernel.shell_channel.msg_ready(), kernel.get_shell_msg()["content"]
            time.sleep(0.1)
        manager.interrupt_kernel()
        assert kernel.get_shell_msg(timeout=120)["content"]["ename"] == "KeyboardInterrupt"
        steps = home.summary("a")["steps"]
        assert steps == max(home.checkpoints("a"))
        reply = kernel.execute_interactive(cell(steps + 1), timeout=300)["content"]
        assert reply["status"] == "ok", reply
    finally:
        kernel.stop_channels()
        manager.shutdown_kernel(now=True)
    assert (home.summary("a")["status"], worked(home.summary("a")).count("train")) == (
        "completed",
        1,
    )
