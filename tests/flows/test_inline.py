"""The names of functions that have no file change when, and only when, their behaviour may."""

import pytest

from components.common.targets import resolve
from tasks.runtime.inline import target_of

CELL = """
import functools, re, threading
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

GRADER = Grader(True)

def reward(reply, row, bonus=1):
    with LOCK:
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
    ],
)
def test_an_edit_to_anything_that_a_function_reaches_changes_its_name(old, new):
    assert name_of(CELL.replace(old, new)) != name_of(CELL) == name_of(f"# Again.\n\n{CELL}")


def test_a_function_in_a_file_keeps_its_own_name():
    assert target_of(resolve) == "components.common.targets.resolve"
