import asyncio
import json
import os
import shlex
import shutil
import subprocess
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pytest

from components.agents.bfcl import BfclAgent
from components.agents.play import play_batch
from components.common.errors import RollforgeError
from components.common.messages import folded
from components.envs.bfcl import BfclEnv
from components.envs.bfcl.item import Item
from components.envs.bfcl.library import LIVE, NON_LIVE, VERSION, Library
from components.envs.bfcl.replies import read_calls, write_call
from components.envs.bfcl.training import gold_call
from components.models.settings import ModelSettings
from components.models.source import locate
from components.types import POLICY, ChatModel, Reply

GRANITE = "ibm-granite/granite-4.0-350m"
ENV = BfclEnv()


@pytest.fixture(scope="module", autouse=True)
def library():
    try:
        (found := Library.find()).require()
    except RollforgeError:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("bfcl-eval is missing; install it with: make .venv/bfcl")
    return found


class Replies(ChatModel):
    def __init__(self, texts, truncated):
        super().__init__()
        self._texts, self._truncated = texts, truncated

    async def generate(self, query):
        message = {"role": "assistant", "content": self._texts[self.group]}
        return Reply(message, truncated=self._truncated)


def play(cases, truncated=False):
    """The episode of each (item, reply)."""
    items, texts = zip(*cases, strict=True)
    problems, models = [item.problem() for item in items], {POLICY: Replies(texts, truncated)}
    return asyncio.run(play_batch(BfclAgent(), ENV, problems, models, 1, 0))[0]


def items_of(split):
    return [Item.of(problem) for problem in ENV.listing.problems[split]]


def leaderboard(library, folder, categories, replies=()):
    script = Path(__file__).with_name("bfcl_oracle.py")
    done = subprocess.run(
        [sys.executable, "-I", "-S", "-B", script, library.folder, *categories],
        input=json.dumps(list(replies)),
        env={"BFCL_PROJECT_ROOT": str(folder)},  # It makes folders as it loads.
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def variants(gold):
    """A right call, and ways to get it wrong or nearly so."""
    ((name, arguments),) = read_calls(gold)[0].items()
    first, rest = next(iter(arguments)), dict(list(arguments.items())[1:])
    wrong = [rest, arguments | {"extra": 1}, arguments | {first: "x"}, json.dumps(arguments), None]
    return [
        *(gold, f"Sure.\n{gold}\nDone.", f"{gold}\n{gold}", gold.replace("\n", ""), gold[:-5]),
        *(write_call({name: given}) for given in wrong),
        write_call({name.replace(".", "_").upper(): arguments}),
        write_call({name: {key: str(value).upper() for key, value in arguments.items()}}),
        *(f"<tool_call>\n{text}\n</tool_call>{gold}" for text in ("{", "[]", "{}", '"f()"')),
        *("", "No.", f"[{name}()]"),
    ]


def test_every_verdict_is_that_of_the_leaderboards_own_runner(library, tmp_path):
    simple, irrelevant = map(library.items, NON_LIVE)
    cases = [(item, text) for item in simple for text in variants(write_call(gold_call(item)))]
    cases += [(irrelevant[0], text) for text in variants(cases[0][1])]
    replies = [(item.id, text) for item, text in cases]
    expected = leaderboard(library, tmp_path, NON_LIVE, replies)["verdicts"]
    assert [episode.success for episode in play(cases)] == expected
    assert 1000 < sum(expected) < len(expected) / 2


def test_granite_reads_the_leaderboards_prompt_but_for_escapes(library, tmp_path):
    from components.models.tokenizer import load_chat

    chat = load_chat(locate(GRANITE, None)[0], ModelSettings(path=GRANITE, tools=True))
    expected = leaderboard(library, tmp_path, LIVE + NON_LIVE)["prompts"]
    items = [item for category in LIVE + NON_LIVE for item in library.items(category)]
    assert [item.id for item in items] == list(expected)
    differing = []
    for item in items:
        prompt = expected[item.id]
        for function in item.functions:
            prompt = prompt.replace(json.dumps(function), json.dumps(function, ensure_ascii=False))
        ours = chat.encode(chat.render(item.messages, item.functions))
        differing += [item.id] * (ours != tuple(chat.tokenizer.encode(prompt)))
    assert differing == []


def test_all_live_items_are_held_out_and_nothing_else_makes_their_requests():
    train, proxy, live = map(items_of, ("train", "proxy", "held_out"))
    categories = [ENV.category_of(item.id) for item in live]
    assert [categories.count(name) for name in LIVE] == [258, 884] and len(live) == 1142
    assert not any(item.id.startswith("live") for item in train + proxy)
    asked = [{folded(item.request) for item in items} for items in (train, proxy, live)]
    assert sum(map(len, asked)) == len(set.union(*asked))
    trained = {function["name"] for item in train for function in item.functions}
    assert trained.isdisjoint(item.functions[0]["name"] for item in proxy)
    assert trained.isdisjoint(function["name"] for item in live for function in item.functions)
    # Live items ask these too, but for a full stop, a question mark or a repeated word.
    for near_copy in ("tell me a joke", "who are you", "water at a pressure of 10 kpa"):
        assert any(near_copy in request for request in asked[2])
        assert not any(request.rstrip(".?").endswith(near_copy) for request in asked[0])
    assert ENV.listing.overlap == {}


def test_the_checker_accepts_every_gold_reply():
    problems = ENV.listing.problems["train"]
    episodes = play([(Item.of(problem), *ENV.gold_path(problem)) for problem in problems])
    assert {(e.end_reason, e.env_return) for e in episodes} == {("right_call", 1), ("declined", 1)}


def test_the_functions_on_offer_do_not_give_away_whether_to_call():
    by_functions, by_count = defaultdict(set), defaultdict(list)
    for item in items_of("train"):
        by_functions[json.dumps(item.functions)].add(bool(item.answer))
        by_count[len(item.functions)].append(bool(item.answer))
    assert sum(len(own) == 2 for own in by_functions.values()) > 0.98 * len(by_functions)
    assert all(0.45 < sum(own) / len(own) < 0.55 for own in by_count.values())


def test_cutting_a_reply_off_inside_a_call_earns_nothing(library):
    simple, irrelevant = (library.items(category)[0] for category in NON_LIVE)
    right = write_call({"calculate_triangle_area": {"base": 10, "height": 5}})
    cases = [(irrelevant, right[:30]), (simple, right + right[:30]), (irrelevant, "Well, a")]
    assert [(e.success, e.end_reason) for e in play(cases, truncated=True)] == [
        (False, "unfinished_call"),
        (False, "unfinished_call"),
        (True, "declined_cut_off"),
    ]


def test_checking_runs_no_reply_and_leaves_no_file(library, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = set(library.folder.rglob("*"))
    item, code = library.items("simple_python")[0], "open('ran', 'w')"
    replies = [f"<tool_call>\n{text}\n</tool_call>" for text in (code, json.dumps(code))]
    replies.append(write_call({"calculate_triangle_area": {"base": code, "height": code}}))
    assert not any(episode.success for episode in play([(item, text) for text in replies]))
    assert (list(tmp_path.iterdir()), set(library.folder.rglob("*"))) == ([], before)
    assert "bfcl_eval" not in sys.modules


def test_a_value_that_crashes_the_checker_is_only_wrong(library):
    item = library.items("simple_python")[0]
    parameters = {"properties": {"x": {"type": "float"}}, "required": []}
    functions = [{"name": "f", "parameters": parameters}]
    item = replace(item, functions=functions, answer={"f": {"x": [1.0]}})
    episodes = play([(item, write_call({"f": {"x": x}})) for x in (10**400, 1)])
    assert [episode.success for episode in episodes] == [False, True]


def test_a_missing_or_broken_library_gets_the_command_that_installs_it(
    library, tmp_path, monkeypatch
):
    monkeypatch.setenv("ROLLFORGE_BFCL", str(folder := tmp_path / "a folder"))
    with pytest.raises(RollforgeError, match="does not hold it") as raised:
        ENV.check_ready()
    command = shlex.split(str(raised.value).partition("Install it with: ")[2])
    assert command[:5] == [sys.executable, "-m", "pip", "install", "--no-deps"]
    assert command[-3:] == ["--target", str(folder), f"bfcl-eval=={VERSION}"]

    shutil.copytree(library.folder, folder, ignore=shutil.ignore_patterns("enums.py"))
    with pytest.raises(RollforgeError, match=r"its checker failed: .*enums.*Install it with"):
        ENV.check_ready()


def test_the_recipe_reports_each_column_and_their_mean_beside_never_calling(home, monkeypatch):
    """The tiny model reads bytes, so non-live items, which are short, stand in for live ones."""
    some = [item for name in NON_LIVE for item in Library.find().items(name)[:3]][1:]
    own = BfclEnv.problems_of
    monkeypatch.setattr(
        BfclEnv,
        "problems_of",
        lambda env, split: [i.problem() for i in some] if split == "held_out" else own(env, split),
    )
    small = ["model=tiny", "model.scratch={layers:1,width:16,heads:2}", "agent.max_new_tokens=2"]
    small += ["collect.tasks=4", "train.batch_size=2", "evaluation.proxy_size=2", "run.name=a"]
    printed = home.command("train_recipe", "+recipe=bfcl", *small)
    summary = home.summary("a")
    assert (summary["steps"], summary["examples"]["examples"]) == (2, 4)
    for name in ("trained", "base", "never_calls"):  # Two tokens make no call.
        found = summary["evaluation"]["held_out"][name]
        parts = {key: (part["mean"], part["n"]) for key, part in found["parts"].items()}
        assert parts == {"simple_python": (0, 2), "irrelevance": (1, 3)}
        assert found["ci95"][0] < found["mean"] == 0.5 < found["ci95"][1]
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    at = lines.index("held-out, never_calls, unweighted mean 50.0% 21.9% to 82.9% 5")
    assert lines[at + 1 : at + 3] == [
        "irrelevance 100.0% 43.9% to 100.0% 3",
        "simple_python 0.0% 0.0% to 65.8% 2",
    ]
    report = (home.run("a") / "report.html").read_text()
    assert "held-out, trained, unweighted mean</td><td>50.0%" in report
    assert "held-out, never_calls: irrelevance</td><td>100.0%" in report

    home.command("evaluate", "source=a", "run.name=again")
    assert home.summary("again")["unseen"]["mean"] == 0.5
