"""Whole runs on envs and rewards that fail, hang, give partial credit, or live in a notebook."""

import signal
import time
from pathlib import Path

import pytest
import rollforge

from tests.flows.home import worked
from tests.flows.test_kills import Process
from tests.flows.test_own_task import SMALL, mine, save  # noqa: F401
from tests.logs import write_lines

FLAKY = """
import itertools, random, time
from pathlib import Path
from components.envs import Step
from corridor import Corridor

calls, luck = itertools.count(1), random.Random(0)

class Flaky(Corridor):
    def start(self, problem):
        game = super().start(problem)
        act = game.act

        def flaky(reply):
            if (call := next(calls)) == 500:
                time.sleep(600)
            if call == 400:
                return Step(float("nan"), True, False)
            if Path("hang").exists():
                Path("hung").touch()
                time.sleep(600)
            if luck.random() < 0.01 or (Path("outage").exists() and call > 700):
                raise ConnectionError("the simulator dropped us")
            return act(reply)

        game.act = flaky
        return game
"""
CORRIDOR = ["--config-dir=mine", "+recipe=corridor", "env._target_=flaky.Flaky", "run.name=r"]


@pytest.fixture
def flaky(mine):  # noqa: F811
    for name in ("mine/corridor.py", "mine/recipe/corridor.yaml"):
        save(name)
    (mine / "flaky.py").write_text(FLAKY)


def test_a_flaky_env_stops_at_a_checkpoint_in_an_outage_and_then_still_learns(home, flaky):
    given = *CORRIDOR, "rollout.timeout_seconds=3"
    Path("outage").touch()
    said = home.command("train_recipe", *given, status=1)
    assert "episodes failed, and rollout.max_failed_share is 0.5" in said
    assert said.count("counted under failures.exception") == 1
    assert 'raise ConnectionError("the simulator dropped us")' in said and "Traceback" not in said
    stopped = home.summary("r")
    assert (stopped["status"], stopped["failures"]["timeout"]) == ("failed", 1)
    assert stopped["steps"] == max(home.checkpoints("r")) > 0

    Path("outage").unlink()
    said = home.command("train_recipe", *given)
    summary = home.summary("r")
    assert summary["failures"].pop("exception") > 20
    assert summary["failures"] == {"timeout": 1, "bad_reward": 1}
    assert "1 timeout" in said
    scores = summary["evaluation"]["held_out"]
    assert scores["trained"]["ci95"][0] > scores["base"]["ci95"][1]


def test_ctrl_c_ends_a_run_whose_env_hangs(home, flaky, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    process = Process(home, *CORRIDOR, "checkpoints.every_steps=1", share=True)
    process.wait_for_new("cache/train-*")
    Path("hang").touch()
    process.wait_for(Path("hung").exists)
    process.send_signal(signal.SIGINT)
    began, output = time.monotonic(), process.finish()
    print(f"it ended {time.monotonic() - began:.1f} seconds after Ctrl-C")
    assert (process.returncode, "Traceback" in output) == (130, False), output


def one(reply, row):
    return len(reply) % 2


def test_rows_that_do_not_fit_are_counted_even_if_they_fill_a_step(home, tmp_path):
    rows = [{"prompt": f"{n} " * (40_000 if n % 2 else 1)} for n in range(8)]
    given = ["+recipe=own_grpo", "env=prompts", f"env.reward={__name__}.one", *SMALL]
    for key, own in {"data": rows[:4], "test_data": rows[4:6], "validation_data": rows[6:]}.items():
        given.append(f"env.{key}={write_lines(tmp_path / f'{key}.jsonl', own)}")
    given += ["rollout.groups=1", "train.steps=4", "checkpoints.every_steps=1"]
    said = home.command("train_recipe", *given, "agent.max_new_tokens=2")
    summary = home.summary("r")
    assert (summary["status"], summary["steps"]) == ("completed", 4)
    assert sum(n for _, n in home.curve(summary, "failures/context_full")) == 2 * 2
    trained = summary["evaluation"]["held_out"]["trained"]
    assert (trained["n"], trained["failures"]) == (1, {"context_full": 1})
    assert "held-out, trained (1 failed)" in said


CELL = """
from components.envs import Env, Problem, Step

CREDIT, moves = {"a": 0.2, "b": 0.6}, []

class Pick(Env):
    max_turns: int = 1
    names: list[str] = []

    def instructions(self):
        return ""

    def draw(self, rng):
        return Problem(str(rng.random()), "")

    def start(self, problem):
        return Game(self.names)

class Game:
    def __init__(self, names):
        self.choices = lambda: names

    def observe(self):
        return "Pick one."

    def act(self, reply):
        moves.append(reply)
        return Step(CREDIT[reply], True, False)
"""


def test_a_cells_env_with_partial_credit_is_cached_until_it_is_edited(home, capsys):
    def train(cell):
        env = cell["Pick"](names=["a", "b"])
        settings = [*SMALL[:-1], "train.lr=0.05", "rollout.group_size=8"]
        return rollforge.train("own_grpo", settings, home=home.path, env=env)

    first, again = {"__name__": "__main__"}, {"__name__": "__main__"}
    for cell in (first, again):
        exec(CELL, cell)
    result = train(first)
    assert "4 of 4 held-out problems open exactly as a training one" in capsys.readouterr().err
    scores = result.summary["evaluation"]["held_out"]
    assert {score["metric"] for score in scores.values()} == {"reward"}
    assert all(0.2 <= score["mean"] <= 0.6 + 1e-9 for score in scores.values())
    assert rollforge.evaluate(result, ["evaluation.held_out_size=2"]).summary["score"]["n"] == 2

    assert worked(train(first).summary) == worked(train(again).summary) == []
    first["CREDIT"]["b"] = 0.7
    assert "train" in worked(train(first).summary)
