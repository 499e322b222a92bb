import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from components.logs import trace_chat
from components.logs.trace import WRITTEN, Answer, Block, Trace, one_line, read_traces
from tests.logs import read

QUICK = settings(max_examples=150, deadline=None, derandomize=True, database=None)
TRICKY = ["#q: Sure? Yes. (99.000%)", "#endblock", "#startblock type: action", "#weave x", "\\"]
TRICKY += ["\n", "\r\n", "\r", " ", "#index 3", "#rejected 1", "#Q:", "#facts {}", "<|im_end|>"]
texts = st.lists(st.sampled_from(TRICKY) | st.text(max_size=4), max_size=6).map("".join)
lines = texts.map(one_line).filter(bool)
times = st.none() | st.floats(0, 2e9)
answers = st.builds(Answer, lines, st.booleans(), st.integers(0, 100_000).map(lambda n: n / 1000))
blocks = st.builds(
    Block,
    type=st.sampled_from([*WRITTEN, "outcome", "error"]),
    body=texts,
    subagent=st.sampled_from(["main", "main.1"]),
    index=st.integers(0, 999),
    timestamp=times,
    time_remaining=times,
    bm25_query=st.none() | lines,
    tags=st.lists(st.sampled_from(["raised", "no_tool"]), max_size=2).map(tuple),
    answers=st.lists(answers, max_size=2).map(tuple),
    rejected=st.lists(texts, max_size=2).map(tuple),
)
traces = st.builds(
    Trace, st.lists(blocks, min_size=1, max_size=3), st.dictionaries(texts, texts, max_size=2)
)


def sample(**facts):
    asked = Answer("Is it good?", False, 98.0)
    return Trace(
        [
            Block("observation", "A board"),
            Block("action", "def action():\n    go()", answers=(asked,), rejected=("go(",)),
            Block("action", "def action(", tags=("refused",), index=2),
            Block("orientation", "Help.", subagent="main.1"),
        ],
        {"id": "a", "task_id": "t", "reward": 1.0, "subagent_rewards": {"main.1": -1}} | facts,
    )


@QUICK
@given(st.lists(traces, min_size=1, max_size=2))
def test_traces_survive_writing_and_reading(written):
    found = read_traces("".join(trace.text() for trace in written), "f")
    assert [trace for _, trace in found] == written


@QUICK
@given(traces)
def test_a_model_is_shown_no_marker_but_the_frameworks(trace):
    shown = "\n".join(message["content"] for message in trace_chat.as_chat(trace.blocks))
    count = {m: len(re.findall(rf"(?i)(?<!\\){m}", shown)) for m in ("#q:", r"#endblock\b")}
    assert count["#q:"] == sum(len(block.answers) for block in trace.blocks)
    assert count[r"#endblock\b"] == len(trace.blocks)
    assert "<|im_end|>" not in shown


@QUICK
@given(traces, st.data())
def test_a_damaged_trace_costs_no_other(trace, data):
    text = trace.text()
    cut = text[: data.draw(st.integers(0, len(text)))]
    assert list(read_traces(f"{cut}\n{sample().text()}", "f"))[-1][1] == sample()


@settings(QUICK, max_examples=30)
@given(st.floats(0, 1), st.integers(0, 99))
def test_answers_are_drawn_with_their_probability_and_show_that_of_the_answer(p_yes, seed):
    rng = random.Random(seed)
    drawn = [Answer.draw("Well?", p_yes, rng) for _ in range(2000)]
    share = sum(answer.yes for answer in drawn) / 2000
    assert abs(share - p_yes) <= 4.5 * (p_yes * (1 - p_yes) / 2000) ** 0.5 + 1e-3
    for answer in set(drawn):
        assert answer.p_yes == pytest.approx(p_yes, abs=1e-5)
        assert answer.percent == pytest.approx(100 * (p_yes if answer.yes else 1 - p_yes), abs=1e-3)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_file_of_traces_is_read_as_logs_however_it_was_saved(tmp_path, encoding, end):
    path = tmp_path / "traces"
    path.write_bytes(f"\n{sample().text()}\n\n".replace("\n", end).encode(encoding))
    (main, child), bad = read(path)
    assert (bad, main.reward, child.reward, child.id) == ([], 1, -1, "a/main.1")
    replies = [(m["content"], m["weight"]) for m in main.messages if m["role"] == "assistant"]
    assert replies == [("def action():\n    go()", 1), ("No. (98.000%)", 1), ("def action(", 0)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version: 1", "version: 2", '1: trace format "2" is unknown'),
        ("(98.000%)", "(198%)", "14: a #q: line must end like"),
        ("A board\n#endblock\n", "A board\n", "7: #subagent is inside a block"),
        ("Help.\n#endblock\n", "Help.", "25: the last block has no #endblock"),
        ('"reward": 1.0', '"reward": "high"', "1: #facts: reward is"),
        ("A board\n#endblock", "A board\n#endblock#weave", "7: there is text after #endblock"),
        ("#subagent main.1", "#facts {}", "22: #facts comes once"),
        ("#index 2", "#index two", '18: #index is "two"'),
    ],
)
def test_a_bad_trace_is_set_aside_with_its_line(tmp_path, old, new, message):
    path = tmp_path / "a.weave"
    path.write_text(sample().text().replace(old, new))
    logs, (bad,) = read(path)
    assert (logs, bad[: len(message)]) == ([], message)


def test_files_that_were_saved_in_other_ways_can_be_joined():
    text = sample().text() + "\ufeff" + sample().text().replace("\n", "\r\n")
    assert [trace for _, trace in read_traces(text, "f")] == [sample()] * 2


def test_a_pair_differs_in_its_last_block_and_weighs_no_other():
    (pair,) = trace_chat.pairs(sample())
    assert pair.messages[:-1] == pair.rejected[:-1]
    assert (pair.messages[-1]["content"], pair.rejected[-1]["content"][:3]) == (
        "def action():\n    go()",
        "go(",
    )
    later = sample()
    later.blocks.append(Block("action", "better", rejected=("worse",)))
    replies = [m for m in list(trace_chat.pairs(later))[1].messages if m["role"] == "assistant"]
    assert [reply.get("weight", 1) for reply in replies] == [0, 0, 0, 1]
