"""The task of repairing a file with one wrong line. Its tests are outside the agent's folder."""

from collections.abc import Callable

from components.envs.weave.world import World

FILE = "solution.py"

# Each entry has a function's name, its description, its wrong body, and a correct version.
_FAULTS: tuple[tuple[str, str, str, Callable[[int, int], int]], ...] = (
    ("total", "the sum of a and b", "a - b", lambda a, b: a + b),
    ("area", "a times b", "a + b", lambda a, b: a * b),
    ("larger", "the larger of a and b", "min(a, b)", max),
    ("gap", "how far apart a and b are", "a - b", lambda a, b: abs(a - b)),
    ("left_over", "the remainder of a over b", "a // b", lambda a, b: a % b),
    ("perimeter", "the way round an a by b box", "a + b", lambda a, b: 2 * (a + b)),
)


class Repair(World):
    task = f"Repair {FILE} until its tests pass."
    tools = ()
    tool_sets = ("editor",)

    def begin(self) -> None:
        self._name, self._meaning, wrong, right = self.rng.choice(_FAULTS)
        self.files = {FILE: f"def {self._name}(a, b):\n    return {wrong}\n"}
        low, high = sorted(self.rng.sample(range(3, 40), 2))
        cases = [(low, high), (high, low), (high + 41, 7)]
        call = f"__import__('solution').{self._name}"
        self.tests = [[f"{call}{case}", right(*case)] for case in cases]

    def observe(self) -> str:
        return f"{self._name}(a, b) should give {self._meaning}."
