"""An env of single-turn prompts from a dataset, which a user's function scores."""

import json
import math
import random
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from components.common.errors import RollforgeError
from components.common.messages import prompt_id
from components.common.targets import Section, named_function, resolve
from components.envs.base import Env, Step
from components.io import csv_records
from components.io.bad_records import BadRecord, Unreadable, split_off_bad
from components.io.records import Record, objects, read_records, string
from components.io.text_files import user_path
from components.types import Episode, Problem


class PromptsEnv(Env):
    metric: ClassVar[str] = "reward"

    data: str = Field(min_length=1)  # A JSON, Parquet or CSV file, or a dataset's folder or id.
    subset: str | None = None
    split: str = "train"
    column: str = "prompt"
    # It is called as reward(reply, row).
    reward: Annotated[Section, BeforeValidator(named_function)]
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
        if (path := user_path(self.data)).is_file():
            return [path]
        return [Path(cached["filename"]) for cached in self._dataset.cache_files]

    def start(self, problem: Problem) -> "_Question":
        return _Question(self, json.loads(problem.text))

    def measure(self, episode: Episode) -> float:
        return episode.env_return

    def read_problems(self, path: Path) -> Sequence[Problem | BadRecord]:
        if path.suffix.lower() in csv_records.SUFFIXES:
            rows = csv_records.read_rows(path, self.column)
            return [row if isinstance(row, BadRecord) else self._tried(*row) for row in rows]
        return list(read_records(path, lambda row, _: self._problem(row)))

    def prompt_of(self, row: Record) -> str:
        """Returns the row's prompt, which is either text or a chat with one user message."""
        if self.column not in row:
            raise Unreadable(f"it has no {self.column}; set env.column to one of {', '.join(row)}")
        if not isinstance(prompt := row[self.column], list):
            return string(prompt, self.column)
        chat = [(m.get("role"), m.get("content")) for m in objects(prompt, self.column)]
        if chat and chat[0][0] == "system" and chat.pop(0)[1] != self.system_prompt:
            raise Unreadable("its system message is not env.system_prompt, which all rows share")
        if [role for role, _ in chat] != ["user"]:
            raise Unreadable(f"{self.column} is a chat with more or less than one user's message")
        return string(chat[0][1], "content")

    def _problem(self, row: Record) -> Problem:
        if not (prompt := self.prompt_of(row)).strip():
            raise Unreadable(f"{self.column} is empty")
        return Problem(prompt_id(prompt), json.dumps(row, default=str))

    def _tried(self, place: str, row: Record) -> Problem | BadRecord:
        try:
            return self._problem(row)
        except Unreadable as fault:
            return BadRecord(place, str(fault))

    @cached_property
    def _problems(self) -> list[Problem]:
        if (path := user_path(self.data)).is_file():
            found = self.read_problems(path)
        else:
            rows = enumerate(self._dataset, start=1)
            found = [self._tried(f"{self.data}, row {number}", row) for number, row in rows]
        if not (problems := split_off_bad(found, self.max_bad_share, "env")[0]):
            raise RollforgeError(f"env.data={self.data}: it holds no prompt")
        return list(problems)

    @cached_property
    def _dataset(self) -> Any:
        from datasets import load_dataset, load_from_disk

        path, files = user_path(self.data), (".json", ".jsonl", ".parquet", *csv_records.SUFFIXES)
        if not path.exists() and path.suffix.lower() in files:
            raise RollforgeError(f"env.data={self.data}: no such file")
        try:
            # `save_to_disk` writes this file and the next.
            if (path / "dataset_dict.json").exists():
                path /= self.split
            if (path / "state.json").exists():
                return load_from_disk(str(path))
            return load_dataset(str(path), self.subset, split=self.split)
        except Exception as error:  # The error may come from datasets, the Hub or Arrow.
            cause = " ".join(str(error.__cause__ or error).split())[:300]
            raise RollforgeError(f"env.data={self.data}: {cause}") from error


class _Question:
    def __init__(self, env: PromptsEnv, row: Record) -> None:
        self._env, self._row = env, row

    def observe(self) -> str:
        return self._env.prompt_of(self._row)

    def state(self) -> None:
        return None

    def act(self, reply: str) -> Step:
        """If the reward function fails, the run stops. A failure never counts as a reward of 0."""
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
