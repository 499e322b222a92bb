"""A dataset of prompts, each answered once and scored by a user's function."""

import json
import math
import random
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from components.bad_records import BadRecord, Unreadable, sort_out
from components.envs.base import Env, Problem, Step
from components.episode import Episode
from components.errors import RollforgeError
from components.messages import prompt_id
from components.records import Record, read_records, string
from components.targets import Section, named_function, resolve
from components.text_files import user_path


class PromptsEnv(Env):
    metric: ClassVar[str] = "reward"

    data: str = Field(min_length=1)  # A JSON or Parquet file, or what `load_dataset` takes.
    subset: str | None = None
    split: str = "train"
    column: str = "prompt"
    reward: Annotated[Section, BeforeValidator(named_function)]  # reward(reply, row)
    success_from: float = 1.0
    system_prompt: str = ""
    max_bad_share: float = Field(0.2, ge=0, le=1)
    max_turns: Literal[1] = 1

    def instructions(self) -> str:
        return self.system_prompt

    def draw(self, rng: random.Random) -> Problem:
        return rng.choice(self._problems)

    def all_problems(self) -> list[Problem]:
        return self._problems

    def files(self) -> list[Path]:
        if (path := user_path(self.data)).is_file() and path.suffix != ".csv":
            return [path]
        return [Path(cached["filename"]) for cached in self._dataset.cache_files]

    def start(self, problem: Problem) -> "_Question":
        return _Question(self, json.loads(problem.text))

    def measure(self, episode: Episode) -> float:
        return episode.env_return

    def read_problems(self, path: Path) -> Sequence[Problem | BadRecord]:
        return list(read_records(path, lambda row, _: self._problem(row)))

    def _problem(self, row: Record) -> Problem:
        if self.column not in row:
            raise Unreadable(f"it has no {self.column}; set env.column to one of {', '.join(row)}")
        if not (prompt := string(row[self.column], self.column)).strip():
            raise Unreadable(f"{self.column} is empty")
        return Problem(prompt_id(prompt), json.dumps(row, default=str))

    @cached_property
    def _problems(self) -> list[Problem]:
        own = self.files() == [path := user_path(self.data)]
        found = self.read_problems(path) if own else self._rows()
        if not (problems := sort_out(found, self.max_bad_share, "env")[0]):
            raise RollforgeError(f"env.data={self.data}: it holds no prompt")
        return list(problems)

    def _rows(self) -> Iterator[Problem | BadRecord]:
        for number, row in enumerate(self._dataset, start=1):
            try:
                yield self._problem(row)
            except Unreadable as fault:
                yield BadRecord(f"{self.data}, row {number}", str(fault))

    @cached_property
    def _dataset(self) -> Any:
        from datasets import load_dataset

        path = user_path(self.data)
        if not path.exists() and path.suffix.lower() in (".json", ".jsonl", ".parquet", ".csv"):
            raise RollforgeError(f"env.data={self.data}: no such file")
        try:
            if path.is_file():
                return load_dataset("csv", data_files=str(path), split="train")
            return load_dataset(str(path), self.subset, split=self.split)
        except Exception as error:  # It raises its own errors, the Hub's and Arrow's.
            cause = " ".join(str(error.__cause__ or error).split())[:300]
            raise RollforgeError(f"env.data={self.data}: {cause}") from error


class _Question:
    def __init__(self, env: PromptsEnv, row: Record) -> None:
        self._env, self._row = env, row

    def observe(self) -> str:
        return str(self._row[self._env.column])

    def state(self) -> None:
        return None

    def act(self, reply: str) -> Step:
        """A fault of the function is never taken for a reward of 0."""
        name = self._env.reward["_target_"]
        try:
            reward = float(resolve(self._env.reward)[0](reply, self._row))
            if not math.isfinite(reward):
                raise ValueError(f"it gave {reward}")
        except Exception as error:
            raise RollforgeError(
                f"env.reward={name} failed on the reply {reply[:100]!r} to "
                f"{self.observe()[:100]!r}: {type(error).__name__}: {error}"
            ) from error
        return Step(reward, True, reward >= self._env.success_from)
