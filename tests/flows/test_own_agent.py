"""`+recipe=own_agent`, with the manual's agents and the real frameworks that they use."""

import importlib
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
import rollforge

from tests.flows.home import Home, worked
from tests.logs import write_lines

DOCS = Path(__file__).parents[2] / "docs"
GUIDE = (DOCS / "agents.md").read_text().split("## An agent in another process")[0]
MEASURED = (DOCS / "results.md").read_text().split("## An agent in a framework")[1]
MANUAL = GUIDE + MEASURED.split("\n## ")[0]
FILES = dict(re.findall(r"(?s)`([\w/]+\.py)`:\n\n```python\n(.*?)```", MANUAL))
SMALL = [
    *("model=tiny", "model.scratch={layers:1,width:16,heads:2}", "train.steps=1"),
    *("rollout={groups:1,group_size:6}", "evaluation={proxy_size:2,held_out_size:2}"),
]
ROWS = [{"prompt": f"Say {n}", "answer": n % 10} for n in range(60)]


@pytest.fixture
def mine(tmp_path, monkeypatch):
    """The manual's files, in the working folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path / "mine"), *sys.path])
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    (tmp_path / "mine").mkdir()
    for name, code in FILES.items():
        Path(name).write_text(code)
    write_lines(tmp_path / "train.jsonl", ROWS)
    yield tmp_path / "mine"
    for path in (tmp_path / "mine").glob("*.py"):
        sys.modules.pop(path.stem, None)


def train(home, function, *overrides, status=0):
    given = "--config-dir=mine", "+recipe=own_agent", "env.data=train.jsonl", "run.name=r"
    home.command(
        "train_recipe", *given, *SMALL, f"agent.function={function}", *overrides, status=status
    )
    return home.summary("r")


@pytest.mark.parametrize("module", ["with_agents", "with_langgraph", "with_pydantic_ai"])
def test_a_frameworks_agent_calls_its_tool_and_is_trained_and_scored(home, mine, module):
    with (mine / "arithmetic.py").open("a") as file:  # A random model is never right.
        file.write("RESULTS = []\n")
        file.write(
            "def reward(result, row): return RESULTS.append(result) or float(result) > 100\n"
        )
    summary = train(home, f"{module}.solve")
    assert len(importlib.import_module("arithmetic").RESULTS) >= 6  # What the tool gave.
    assert (summary["failures"], summary["validation"]["differs_from_base"]) == ({}, True)
    assert home.curve(summary, "train/sampler_gap")[0][1] < 1e-5
    held_out = summary["evaluation"]["held_out"]
    assert (held_out["trained"]["n"], held_out["base"]["n"]) == (2, 2)


def test_a_run_resumes_to_equal_weights_and_an_edit_retrains(home, mine, tmp_path, capsys):
    given = "plain.solve", "agent.max_new_tokens=100", "checkpoints.every_steps=1"
    unbroken = train(home, *given, "train.steps=2")
    assert unbroken["validation"]["differs_from_base"]
    other = Home(tmp_path / "other", capsys)
    train(other, *given, "train.steps=1")
    resumed = train(other, *given, "train.steps=2")
    assert (resumed["weights_digest"], worked(resumed).count("train")) == (
        unbroken["weights_digest"],
        1,
    )

    assert "add trust_code=true" in home.command("evaluate", "source=r", status=1)
    assert "its agent.function" in home.output
    (mine / "plain.py").write_text(FILES["mine/plain.py"].replace(" in resp", " not in resp"))
    importlib.reload(sys.modules["plain"])
    assert train(home, *given, "train.steps=2")["weights_digest"] != unbroken["weights_digest"]


def test_a_function_from_python_is_trained_though_some_episodes_make_no_call(home, mine):
    plain = importlib.import_module("plain")

    def solve(row, endpoint):
        return plain.solve(row, endpoint) if row["answer"] % 2 else 0.5

    overrides = [*SMALL, "rollout={groups:6,group_size:4}", "agent.max_new_tokens=100"]
    result = rollforge.train("own_agent", overrides, home=home.path, data=ROWS, agent=solve)
    assert (result.summary["failures"], len(result.episodes())) == ({}, 2)
    assert result.summary["validation"]["differs_from_base"]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def solve(row): ...", "wrong.solve(row) cannot be called as wrong.solve(row, endpoint)"),
        ("def solve(row, endpoint): return row['question']", "KeyError: 'question'"),
    ],
)
def test_a_mistake_in_the_function_shows_before_any_work(home, mine, code, message):
    (mine / "wrong.py").write_text(code)
    assert train(home, "wrong.solve", status=1) is None
    assert message in home.output


def test_the_measured_runs_data_is_made_and_its_command_is_accepted(home, mine):
    runpy.run_path("make_data.py")
    assert "Di has 70 eggs and sells 7. How many?" in Path("train.jsonl").read_text()
    for line in re.findall(
        r"(?m)^    python -m flows.train_recipe (.*)", MANUAL.replace("\\\n", "")
    ):
        assert "FunctionAgent" in home.command("train_recipe", *shlex.split(line), "--cfg", "job")
