import time

import pytest
from rich.progress import Progress

from flows.cli import output
from flows.cli.progress import Status


@pytest.fixture
def status():
    return Status(Progress(disable=True))


@pytest.mark.parametrize("first_step", [1, 5], ids=["new", "resumed"])
def test_the_time_left_in_a_phase_ignores_the_pace_of_the_phase_before(status, capsys, first_step):
    for step in range(1, 101):
        status.step(step, 100, {"seconds/step": 5.0})
    for step in range(first_step, 9):
        status.step(step, 30, {"seconds/step": 60.0})
    status.checkpoint(8, 30, None)
    assert capsys.readouterr().err == "step 8/30, 0:22:00 of training left\n"


def test_a_log_gets_a_line_for_each_stage_that_works_and_more_while_it_is_silent(
    status, capsys, monkeypatch
):
    monkeypatch.setattr(output, "SILENT_SECONDS", 0.05)
    figures = {"seconds/step": 60.0, "rollout/return": 0.0, "rollout/solve_rate": 0.25}
    said = []
    with output.copied_to(lambda _, line: said.append(line)), output.status_from(status.line):
        status.stage("make the proxy bank", cached=True)
        status.stage("train steps 1 to 10", cached=False)
        status.step(1, 10, figures)
        with output.never_silent():
            for _ in range(1000):
                time.sleep(0.01 * (len(said) < 3))
    assert capsys.readouterr().err.splitlines() == said
    assert said[0] == "train steps 1 to 10" and len(said) >= 3
    for line in said[1:]:
        assert line.endswith("step 1/10, reward 0.000, solved 25%, 0:09:00 of training left")
