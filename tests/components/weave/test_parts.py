import asyncio
import difflib
import math
import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from components.agents.weave.choice import Candidate, Chooser, pick
from components.agents.weave.editor import Editor
from components.agents.weave.linters import Linter
from components.agents.weave.memory import Memory
from components.envs.weave.settings import BlockSettings, MemorySettings, Search
from components.logs.trace import Block
from components.sandbox import Folder
from components.types import Draft

QUICK = settings(max_examples=100, deadline=None, derandomize=True, database=None)
LINTER = Linter({"go": lambda way, far=1: None}, require_tool=True)
GOOD = "def action():\n    go(1)"


@pytest.mark.parametrize(
    ("kind", "text", "body"),
    [
        ("action", f"Here:\n```python\n{GOOD}\n```\nDone.", GOOD),
        ("action", f"{GOOD}\n\naction()", GOOD),
        ("action", f" {GOOD}", GOOD),
        ("action", "Code:\n  def action():\n      go(1)\n  more", GOOD),
        ("action", f"{GOOD}\n#q: Good? Yes. (99%)\n#endblock", GOOD),
        ("action", f"import math\n{GOOD}", f"import math\n{GOOD}"),
        ("action", 'def action():\n    go("""a\nb""")', 'def action():\n    go("""a\nb""")'),
        ("orientation", "I will go on. #endblock\nmore", "I will go on."),
    ],
)
def test_extractors_take_the_block_out(kind, text, body):
    assert LINTER.check(kind, Draft(text, True)) == (body, None)


@pytest.mark.parametrize(
    ("kind", "text", "fault"),
    [
        ("action", "go(1)", "one function"),
        ("action", "def action(x):\n    go(x)", "one function"),
        ("action", "def action():\n    go(1", "not Python"),
        ("action", "def action():\n    go(north)", "north is not defined"),
        ("action", "def action():\n    go()", "missing a required argument"),
        ("action", "def action():\n    print('go(1)')", "none of the tools"),
        ("evaluation", "def evaluation(output):\n    return True", "depend on what happened"),
        ("orientation", "Yes. (99.9%) This is fine.", "not asked"),
        ("expectation", "Output: won\nThe evaluation passed.", "makes up"),
        ("orientation", GOOD, "prose"),
        ("expectation", "...", "a sentence"),
    ],
)
def test_linters_refuse_what_would_game_the_evaluator(kind, text, fault):
    assert fault in LINTER.check(kind, Draft(text, True))[1]


def test_a_block_that_was_cut_off_keeps_whole_sentences_and_no_part_of_a_function():
    assert LINTER.check("orientation", Draft("I will go on. And th")) == ("I will go on.", None)
    assert LINTER.check("action", Draft(GOOD))[1] == "it is too long"


PIECES = ["def action():", "\n", "    ", "go(", ")", "'''", "\0", "```", "#q:", "1", "import x"]


@QUICK
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join), st.booleans())
def test_any_text_is_refused_or_gives_a_block_that_passes_again(text, finished):
    for kind in ("action", "evaluation", "orientation"):
        body, fault = LINTER.check(kind, Draft(text, finished))
        assert fault or LINTER.check(kind, Draft(body, True)) == (body, None)


class Coins:
    """It writes a and b at random, and its evaluator likes a."""

    def __init__(self):
        self.tokens = 0

    async def extend(self, messages, seed, tokens, start):
        self.tokens += tokens
        text = start.text + "".join(random.Random(seed).choices("ab", k=tokens))
        return Draft(text, False, tuple(text.encode()))

    def prefill(self, text):
        return Draft(text, False, tuple(text.encode()))

    async def log_odds(self, messages):
        return 1.0 - messages[-2]["content"].count("b")


def choose(seed=0, check=lambda draft: (draft.text, None), **search):
    model, block = Coins(), BlockSettings(questions=["Good?"], max_tokens=16)
    chooser = Chooser(model, [], check, block, Search(**search), random.Random(seed), ["go("])
    return *asyncio.run(chooser.choose()), model.tokens


def test_more_candidates_are_drawn_only_while_the_best_is_poor():
    assert choose(good_enough=0)[2] == 4 * 16
    chosen, rejected, tokens = choose(good_enough=1)
    assert tokens == 3 * 4 * 16
    counts = [text.count("b") for text in rejected]
    assert counts == sorted(counts, reverse=True)
    assert counts[-1] > chosen.body.count("b")
    faulty, rejected, _ = choose(check=lambda draft: (draft.text, "bad"))
    assert (faulty.fault, rejected) == ("bad", ())


def test_candidates_are_begun_for_the_model_only_if_none_of_its_own_is_sound():
    assert "go" not in choose(opened=2)[0].body
    chosen, rejected, _ = choose(
        check=lambda d: (d.text, None if "go" in d.text else "no"), opened=2
    )
    assert (chosen.body[:3], len(chosen.body), "go" in rejected[0]) == ("go(", 16, False)


def test_the_tree_finds_better_blocks_than_sampling_within_the_same_budget():
    mean = {}
    for method in ("sample", "tree"):
        runs = [choose(seed, method=method, step_tokens=2, good_enough=1) for seed in range(20)]
        assert all(len(c.body) == 16 and tokens <= 3 * 4 * 16 for c, _, tokens in runs)
        mean[method] = sum(chosen.score for chosen, *_ in runs) / 20
    assert mean["tree"] > mean["sample"] + 1


def test_a_block_is_picked_softly():
    candidates = [Candidate(Draft(), str(n), None, {"q": n / 2}) for n in range(4)]
    rng = random.Random(0)
    picks = Counter(pick(candidates, Search(), rng).body for _ in range(4000))
    total = sum(map(math.exp, range(4)))
    assert [picks[str(n)] / 4000 for n in range(4)] == pytest.approx(
        [math.exp(n) / total for n in range(4)], abs=0.025
    )
    top = Search(pick="quantile", quantile=0.5)
    assert {pick(candidates, top, rng).body for _ in range(50)} == {"2", "3"}


@pytest.fixture
def editor():
    with Folder() as folder:
        folder.write("f", "".join(f"line {n}\r\n" for n in range(1, 41)))
        yield Editor(folder)


def test_the_editor_shows_a_window_searches_and_edits_lines(editor):
    assert editor.view("f").endswith("30| line 30\n(10 more lines)")
    assert editor.search("f", "e 4") == "4| line 4\n40| line 40"
    editor.edit("f", 2, "two\nthree", count=38)
    editor.edit("f", 1, "zero", count=0)
    assert editor.folder.read("f") == "zero\r\nline 1\r\ntwo\r\nthree\r\nline 40\r\n"
    with pytest.raises(ValueError, match="has 5 lines"):
        editor.edit("f", 6, "x")


def test_a_diff_whose_context_is_wrong_changes_nothing(editor):
    before = editor.folder.read("f")
    with pytest.raises(ValueError, match="hunk at line 5 does not match"):
        editor.patch("f", "@@ -1 +1 @@\n-line 1\n+one\n@@ -5,2 +5,2 @@\n line 4\n-line 6\n+six\n")
    with pytest.raises(ValueError, match="diff"):
        editor.patch("f", "change line 1")
    assert editor.folder.read("f") == before


files = st.lists(st.sampled_from(["a\n", "b\n", "\n", "  c\n", "+d\n", "@@\n"]), max_size=12)


@QUICK
@given(files, files, st.integers(0, 3))
def test_a_patch_does_what_its_diff_says(old, new, context):
    with Folder() as folder:
        folder.write("f", "".join(old))
        if old != new:
            Editor(folder).patch("f", "".join(difflib.unified_diff(old, new, "a", "b", n=context)))
        assert folder.read("f") == "".join(new)


def test_bm25_finds_a_name_inside_a_call_and_a_block_by_its_description():
    memory = Memory(MemorySettings())
    assert memory.recall("anything") == []
    memory.add(Block("action", "x = my_function(value)", index=1))
    memory.add(Block("action", "my function is other", index=2), ["It opens the door."])
    assert memory.recall("My_Function") == ["x = my_function(value)"]
    assert memory.recall('door" AND text:(*') == ["my function is other"]
    assert memory.search("door", without=[2]) == memory.search("") == []


def test_a_note_comes_back_in_a_like_situation():
    memory = Memory(MemorySettings())
    memory.note("Look it up first.", when="A customer asks for their money back")
    memory.note("In tic-tac-toe, take the centre of the board.")
    assert memory.notes_near("A buyer wants a refund.") == ["Look it up first."]
    assert memory.notes_near("The volcano erupted.") == []
