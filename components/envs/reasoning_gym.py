"""An adapter for reasoning-gym: one generated question, one reply, and the library's own score."""

import ast
import random
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from components.common.errors import RollforgeError
from components.common.seeds import derive_seed
from components.common.settings import suggest
from components.envs.base import Env, Step
from components.envs.libraries import blamed_on, draw_until_it_works, require
from components.types import Problem

# A few tasks prepare every item in advance, and `word_ladder` refuses to make more than this.
_DEFAULT_OPTIONS = {"seed": 0, "size": 20_000}


class ReasoningGymEnv(Env):
    """A problem is an item of the task's dataset. Items with one question have one id."""

    metric: ClassVar[str] = "reward"

    task: str = Field(min_length=1)  # The name of a reasoning-gym task, such as `chain_sum`.
    options: dict[str, Any] = Field({})  # The task's own options, for `create_dataset`.
    # The only replies that the model may give. None allows free text.
    actions: tuple[str, ...] | None = Field(None, min_length=1)
    system_prompt: str = ""  # If set, it replaces the adapter's own instructions.
    max_turns: Literal[1] = 1

    def instructions(self) -> str:
        if self.system_prompt or self.actions:
            return self.system_prompt
        return "Put your final answer between <answer> and </answer>."

    def choices(self) -> tuple[str, ...] | None:
        return self.actions

    def check_ready(self) -> None:
        self.draw(random.Random(0))

    def draw(self, rng: random.Random) -> Problem:
        def problem() -> Problem:
            item = self._dataset[rng.randrange(len(self._dataset))]
            # The item is kept whole, since some tasks generate another in another process. JSON
            # would turn its tuples into lists, and some scorers tell those apart.
            with np.printoptions(legacy="1.25"):  # NumPy's scalars are then written as Python's.
                return Problem(f"{derive_seed(item['question']):016x}", repr(item))

        return draw_until_it_works(problem, f"env.task={self.task}")

    async def start(self, problem: Problem) -> "Question":
        """It is async so that it runs in one thread: Python 3.11's `ast` fails in several."""
        return Question(self._dataset, ast.literal_eval(problem.text))

    def modules(self) -> list[str]:
        return [type(self._dataset).__module__]

    @cached_property
    def _dataset(self) -> Any:
        factory = _library("factory")
        if self.task not in factory.DATASETS:
            hint = suggest(self.task, factory.DATASETS)
            raise RollforgeError(f"env.task={self.task}: unknown task; {hint}")
        with blamed_on(f"env.options of {self.task}"):
            return factory.create_dataset(self.task, **_DEFAULT_OPTIONS | self.options)


class Question:
    def __init__(self, dataset: Any, item: dict[str, Any]) -> None:
        self._dataset, self._item = dataset, item

    def observe(self) -> str:
        return str(self._item["question"])

    def act(self, reply: str) -> Step:
        """The answer is what the last <answer> tags hold or, if there are none, the whole reply."""
        said = reply.rpartition("</think>")[2]
        tagged = _library("utils").extract_answer(said)
        answer = said.strip() if tagged is None else tagged
        try:
            score = self._dataset.score_answer(answer, self._item)
        except ValueError:  # A scorer could not parse the answer. Most return 0 for that.
            return Step(0.0, done=True, valid=False)
        score = round(float(score), 9)  # Some scorers add up parts, and just miss 1.
        return Step(score, done=True, success=score >= 1)


def _library(module: str) -> Any:
    return require(f"reasoning_gym.{module}", "reasoning-gym", "env=reasoning_gym")
