"""The names of functions that have no file change when, and only when, their behaviour may."""

import sys
import time

import pytest

from components.common.targets import build, checked, resolve
from components.envs.base import BaseEnv
from components.learning.settings import RolloutSettings
from flows.cli import config_dirs
from tasks.evaluate import ScoringLimits
from tasks.runtime.fingerprints import Fingerprint
from tasks.runtime.inline import target_of

CELL = """
import argparse, dataclasses, functools, re, threading
import numpy as np

LIMIT, WORDS, TABLE, LOCK = 3, {"a", "b"}, np.arange(5000), threading.Lock()

class Grader:
    def __init__(self, strict):
        self.strict = strict

    def grade(self, text):
        return self.strict * 2

@functools.lru_cache
def helper(text):
    return re.findall("x+", text)

@dataclasses.dataclass(slots=True)
class Weights:
    style: float = 0.5

GRADER, WEIGHTS, OPTIONS = Grader(True), Weights(0.25), argparse.Namespace(tags=["one"])
LONG = re.compile("a" * 300 + "z")
helper = functools.partial(helper)

def reward(reply, row, bonus=1):
    with LOCK:
        print(WEIGHTS, OPTIONS, LONG)
        return [LIMIT, WORDS, TABLE, GRADER.grade(reply), (lambda: helper(reply))(), reward]
"""


def name_of(source):
    cell = {"__name__": "__main__"}
    exec(source, cell)
    target = target_of(cell["reward"])
    assert resolve({"_target_": target})[0] is cell["reward"]
    return target


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("= 3,", "= 4,"),
        ('"b"', '"c"'),
        ("np.arange(5000)", "np.arange(5000) * (np.arange(5000) != 2500)"),
        ("* 2", "* 3"),
        ("Grader(True)", "Grader(False)"),
        ("x+", "y+"),
        ("findall", "split"),
        ("bonus=1", "bonus=2"),
        ("0.25", "0.75"),
        ('"one"', '"two"'),
        ('"z"', '"y"'),
    ],
)
def test_an_edit_to_anything_that_a_function_reaches_changes_its_name(old, new):
    assert name_of(CELL.replace(old, new)) != name_of(CELL) == name_of(f"# Again.\n\n{CELL}")


@pytest.mark.parametrize(
    "cell",
    [
        "import shelf.helper\ndef reward(reply, row): return shelf.helper.SCORE",
        "import shelf.user as user\ndef reward(reply, row): return user.SCORE",
        "def reward(reply, row):\n from shelf.helper import SCORE\n return SCORE",
    ],
)
def test_an_edited_helper_is_reloaded_and_changes_the_name(cell, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "shelf").mkdir()
    (tmp_path / "shelf" / "__init__.py").touch()
    (tmp_path / "shelf" / "user.py").write_text("from shelf.helper import SCORE")
    script, found = {"__name__": "__main__"}, []
    for score in (1, 22):
        time.sleep(0.02)  # The clock of files ticks less often than ours.
        (tmp_path / "shelf" / "helper.py").write_text(f"SCORE = {score}")
        config_dirs.use([str(tmp_path)])
        if "reward" not in script:
            exec(cell, script)
        found.append((target_of(script["reward"]), script["reward"]("", {})))
    config_dirs.use([])
    assert found[0][0] != found[1][0] and [score for _, score in found] == [1, 22]


def test_an_envs_fields_stay_the_objects_that_they_are():
    cell = {"__name__": "__main__"}
    exec("from components.envs.sokoban import SokobanEnv\nclass Own(SokobanEnv): table: dict", cell)
    section = checked(BaseEnv, {"_target_": target_of(cell["Own"](table={1: len}))})
    assert build(section).table == {1: len}
    assert Fingerprint(section).digest() != Fingerprint(section | {"size": 7}).digest()


def test_another_timeout_scores_again_and_a_concurrency_of_one_also_retrains():
    def keys(**limits):
        return [Fingerprint(kind(**limits)).digest() for kind in (RolloutSettings, ScoringLimits)]

    usual = keys()
    for limits, same in [
        ({"concurrency": 8, "max_failed_share": 0.1}, [True, True]),
        ({"timeout_seconds": 5}, [True, False]),
        ({"concurrency": 1}, [False, False]),
    ]:
        assert [a == b for a, b in zip(keys(**limits), usual, strict=True)] == same


def test_a_function_in_a_file_keeps_its_own_name():
    assert target_of(resolve) == "components.common.targets.resolve"
