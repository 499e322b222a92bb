"""The programs, commands and settings in the manual of release d1aa7f4 still work."""

import ast
import importlib
import inspect
import json
import pkgutil
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import openai
import polars as pl
import pytest

from tests.release.inputs import TINY, WEAVE, teacher, write_logs
from tests.release.make_home import unpack

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
EXAMPLES = dict(
    re.findall(r"(?s)## (\S+)\n\n```\w+\n(.*?)```", (HERE / "examples.md").read_text("utf-8"))
)
PLACEHOLDERS = {
    "RUN_OR_MODEL": "grpo-0",
    "RUN": "grpo-0",
    "source=<name>": "source=grpo-0",
    "source=try": "source=grpo-0",
    "+recipe=NAME": "+recipe=sokoban_grpo",
    "URL": "http://127.0.0.1:8000/v1",  # With --cfg job, nothing is contacted.
    "$T": "model=tiny env.observation=grid",
    "[...]": "[my_tools.refund]",
}
MY_TOOLS = '''
from components.judges import Judge

def search(query: str) -> str:
    """Find an order."""
    return query

async def refund(order: int) -> str:
    """Refund an order."""
    return "refunded"

def check(task, messages):
    return bool(task.data)

class Brief(Judge):
    def score(self, group):
        return [
            {"reward": e.env_return + e.success + 100 + ord(e.messages[-1]["content"][:1] or " ")}
            for e in group
        ]
'''


def command_lines(name):
    """In these files, an indented line adds to the line at the margin above it."""
    found = []
    for number, line in enumerate((HERE / name).read_text().splitlines(), 1):
        if line[:1] in ("", "#"):
            continue
        if not line.startswith(" "):
            start, line = line, ""
        elif found[-1].values == (start,):
            found.pop()
        found.append(pytest.param(start + line, id=f"{name}:{number}"))
    return found


@pytest.fixture(scope="module")
def readers_files(tmp_path_factory):
    """The manual's examples, and small stand-ins for the files and runs that it takes as given."""
    folder = tmp_path_factory.mktemp("reader")
    sums = [
        {"prompt": f"What is {a} + {b}?", "answer": str(a + b)} for a in range(9) for b in range(9)
    ]
    files = EXAMPLES | {
        "my_tools.py": MY_TOOLS,
        "sums.jsonl": "".join(json.dumps(row) + "\n" for row in sums),
        "papers/paper.txt": "\n\n".join(f"This is passage {n}." for n in range(40)),
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    (folder / "logs").mkdir()
    write_logs(folder / "logs")
    shutil.copytree(ROOT / "data", folder / "data")
    unpack(folder)
    yield folder
    for name in ("corridor", "rewards", "my_tools"):
        sys.modules.pop(name, None)


@pytest.fixture
def reader(readers_files, workdir, monkeypatch):
    monkeypatch.chdir(readers_files)


def print_settings(line):
    """The exit status of the command with `--cfg job`."""
    for placeholder, value in PLACEHOLDERS.items():
        line = line.replace(placeholder, value)
    flow, *arguments = shlex.split(line)
    return importlib.import_module(f"flows.{flow}").main([*arguments, "--cfg", "job"])


@pytest.mark.parametrize("line", command_lines("commands.txt"))
def test_a_command_is_accepted(reader, capsys, line):
    assert print_settings(line) == 0, capsys.readouterr().err


@pytest.mark.parametrize("line", command_lines("settings.txt"))
def test_a_setting_is_accepted(reader, capsys, line):
    assert print_settings(line) == 0, capsys.readouterr().err


@pytest.mark.parametrize("section", ["train", "env", "loss", "advantage", "filter", "judge"])
def test_an_unknown_key_is_refused_so_acceptance_means_something(reader, capsys, section):
    assert print_settings(f"train_recipe +recipe=sokoban_grpo {section}.nonsense=1") == 1
    assert "nonsense" in capsys.readouterr().err


def test_the_rollforge_script_runs_a_flow(monkeypatch, capsys):
    script = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]["rollforge"]
    monkeypatch.setattr(sys, "argv", ["rollforge", "curate", "input=my-logs", "--cfg", "job"])
    with pytest.raises(SystemExit) as stop:
        sys.exit(pkgutil.resolve_name(script)())
    assert not stop.value.code
    assert "my-logs" in capsys.readouterr().out


def test_make_knows_every_target():
    targets = ["setup", "setup-vllm", "run", "test", "test-vllm", "check", "bench", "ui"]
    planned = subprocess.check_output(["make", "--dry-run", *targets], cwd=ROOT, text=True)
    assert "flows.train_recipe +recipe=sokoban_grpo" in planned
    assert "flows.serve" in planned


def test_the_api_example_gives_the_documented_numbers():
    names = {}
    exec(EXAMPLES["api.py"], names)
    step, turns = names["step"], names["turns"]
    assert (step.reward, step.done, step.success) == (pytest.approx(10.9), True, True)
    assert names["game"].render() == "#####\n#_P√#\n#####"
    for name, best in (("grpo", 0.5 / (0.5**0.5 + 1e-6)), ("rloo", 1), ("gigpo", 1)):
        result = names[name](turns)
        assert result["advantage"].to_list() == pytest.approx([best, -best]), name
        assert result.drop("advantage").equals(turns)
    flat = turns.with_columns(group=pl.col("group") + 1, episode=pl.col("episode") + 2, reward=1.0)
    kept = names["select_groups"](pl.concat([turns, flat]), strategy="top_k", value=0.5)
    assert kept.equals(turns)


def test_the_recorder_example_writes_a_log(endpoint, workdir):
    def my_agent(client):
        messages = [{"role": "user", "content": "Refund order 7."}]
        return client.chat.completions.create(model="m", messages=messages).choices[0].message

    with openai.OpenAI(base_url=endpoint.url, api_key="none") as client:
        exec(EXAMPLES["recorder.py"], {"client": client, "my_agent": my_agent})
    log = json.loads((workdir / "logs.jsonl").read_text())
    assert (log["task_id"], log["task_type"], log["reward"]) == ("order-7", "refund", 1)
    assert [message["content"] for message in log["messages"]] == ["Refund order 7.", "Hello"]


def test_the_reward_function_and_a_judge_of_ones_own_are_trained_with(home, reader):
    arguments = (
        "+recipe=own_grpo env=prompts env.data=sums.jsonl env.reward=rewards.exact "
        f"agent.max_new_tokens=2 train.steps=1 {TINY} rollout={{groups:2,group_size:4}} "
        "evaluation={proxy_size:2,held_out_size:4} judge._target_=my_tools.Brief run.name=sums"
    )
    home.command("train_recipe", *arguments.split())
    summary = home.summary("sums")
    score = summary["evaluation"]["held_out"]["trained"]
    assert (score["metric"], score["n"]) == ("reward", 4)
    assert home.curve(summary, "judge/reward")[0][1] > 100
    assert summary["validation"]["differs_from_base"]


@pytest.mark.needs("bwrap")
def test_the_bootstrap_file_is_run_at_the_start_of_an_episode(home, reader, endpoint):
    endpoint.answer = teacher
    arguments = (
        f"+recipe=weave_bootstrap {WEAVE.replace('$TEACHER', endpoint.url)} rounds=1 dpo=null "
        "env.train_tasks=[prices.txt] collect.tasks=1 sleep.rehearsals=0 evaluation.held_out=false"
    )
    home.command("train_recipe", *arguments.split(), "run.name=w")
    trace = (home.run("w-round-1-traces") / "traces.weave").read_text()
    assert "Add up prices.txt." in trace
    assert re.search(r"3\n.*4\n.*5\n", trace), "the output of view() is missing"


def test_the_trace_example_is_read_as_a_log(home, reader):
    home.command("curate", "input=trace.weave", "filter=none", "run.name=c")
    log = json.loads((home.run("c") / "kept.jsonl").read_text())
    assert (log["task_id"], log["reward"]) == ("number-7", -0.2)
    assert any("print(guess(5))" in message["content"] for message in log["messages"])


@pytest.mark.parametrize(
    ("name", "page"),
    [
        ("mine/corridor.py", "envs.md"),
        ("mine/recipe/corridor.yaml", "envs.md"),
        ("swarm_client.py", "agents.md"),
    ],
)
def test_a_slow_example_is_still_the_one_that_the_flow_tests_run(name, page):
    """They run it from docs/. Before changing it there, make them run the copy in examples.md."""
    language = "python" if name.endswith(".py") else "yaml"
    text = (ROOT / "docs" / page).read_text("utf-8")
    live = re.search(rf"(?s)```{language}\n(.*?)```", text[text.find(f"as `{name}`") + 1 :])[1]
    plain = (lambda text: ast.dump(ast.parse(text))) if language == "python" else str.split
    assert plain(live) == plain(EXAMPLES[name])


@pytest.mark.parametrize("client", ["SwarmClient", "AsyncSwarmClient"])
def test_a_swarm_client_takes_the_documented_arguments(client):
    client_class = pkgutil.resolve_name(f"components.swarm:{client}")
    inspect.signature(client_class).bind("http://127.0.0.1:8642", retry_seconds=1)
    methods = {
        "begin_episode": ["evaluation"],
        "end_episode": ["task_id", "episode_id", "reward", "call_rewards", "states"],
        "abort_episode": ["episode_id"],
        "heartbeat": ["episode_id"],
        "status": [],
        "stop": [],
    }
    for name, arguments in methods.items():
        method = getattr(client_class, name)
        assert list(inspect.signature(method).parameters)[1 : len(arguments) + 1] == arguments
        assert inspect.iscoroutinefunction(method) == client.startswith("Async")


IMPORT_PATHS = {
    # The manual names these.
    "components.advantages": "grpo rloo gigpo",
    "components.envs": "Env Problem Step",
    "components.logs": "record",
    "components.swarm": "SwarmClient AsyncSwarmClient",
    # These are also each a `_target_` in the run.json and rollforge.json files that users hold.
    "components.agents.team": "GlossaryTeam TranslationTeam",
    "components.envs.gym": "FrozenLakeEnv GymEnv",
    "components.envs.prompts": "PromptsEnv",
    "components.envs.sokoban": "Sokoban SokobanEnv",
    "components.envs.tools": "OwnTasksEnv ShopEnv",
    "components.envs.weave": "WeaveEnv",
    "components.filters": "keep_all select_groups",
    "components.judges": "Judge OutcomeJudge ProcessJudge RubricJudge WeightedJudge YesNoJudge",
}


@pytest.mark.parametrize("module", IMPORT_PATHS)
def test_a_documented_or_stored_import_path_imports(module):
    imported = importlib.import_module(module)
    assert [name for name in IMPORT_PATHS[module].split() if not hasattr(imported, name)] == []
