"""An env whose problems are the rows of a user's dataset, with the user's own splits if any."""

import json
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import Field

from components.common.errors import RollforgeError
from components.common.messages import prompt_id
from components.envs.base import BaseEnv
from components.envs.listing import SPLITS, Listing, Split, divided, split_of
from components.io.bad_records import BadRecord, split_off_bad
from components.io.files import json_digest
from components.io.records import Record
from components.io.tables import converted, open_dataset, read_table
from components.io.text_files import user_path
from components.types import Problem

Found = list[Problem | BadRecord]

_SETTING: dict[Split, str] = {"train": "data", "proxy": "validation_data", "held_out": "test_data"}
_DATASET_SPLIT = {"proxy": "validation", "held_out": "test"}
_OTHER_NAMES = ("question", "query", "problem", "input")  # Of an agent's rows that have no prompt.
# A command builds its env several times, and a large file takes seconds to read.
_recently_read: dict[str, Found] = {}


class Row(dict[str, Any]):
    """A row in which `row["answer"]` also finds a column that was saved as `Answer`."""

    def __missing__(self, name: Any) -> Any:
        for own, value in self.items():
            if own.strip().lower() == str(name).lower():
                return value
        raise KeyError(name)

    def get(self, name: str, default: Any = None) -> Any:
        try:
            return self[name]
        except KeyError:
            return default


class RowsEnv(BaseEnv):
    """A problem's id is that of its prompt, plus that of its row if others have the same prompt."""

    metric: ClassVar[str] = "reward"
    default_agent: ClassVar[str] = "components.agents.function.FunctionAgent"
    needs_prompt: ClassVar[bool] = False

    # The rows: a JSON, Parquet, CSV, TSV or text file, or a dataset's folder or Hub id.
    data: str = Field(min_length=1)
    # Your own proxy rows, or a dataset whose `validation` split has them. With None, a hash takes
    # 10% of `env.data`.
    validation_data: str | None = Field(None, min_length=1)
    # Your own held-out rows, or a dataset whose `test` split has them. With None, a hash takes 20%
    # of `env.data`.
    test_data: str | None = Field(None, min_length=1)
    subset: str | None = None  # The subset of a dataset.
    split: str = "train"  # The split of a dataset to train on.
    column: str = "prompt"  # The column that holds the prompt, in any letter case.
    success_from: float = 1.0  # An episode with at least this reward counts as solved.
    # Up to this share of rows may be unreadable, and are set aside.
    max_bad_share: float = Field(0.2, ge=0, le=1)
    max_turns: Literal[1] = 1

    def instructions(self) -> str:
        return ""

    def calls_tools(self) -> bool:
        return True  # A user's agent may send them.

    def row(self, problem: Problem) -> Row:
        return Row(json.loads(problem.text))

    def other_columns(self, row: Row) -> dict[str, Any]:
        """All but the prompt. A judge sees them as `Episode.row`."""
        return {name: value for name, value in row.items() if name != self.column}

    def prompt_key(self, row: Row) -> str:
        """Returns the text that makes two rows the same question. Raises `Unreadable`."""
        prompt = next(filter(None, map(row.get, (self.column, *_OTHER_NAMES))), row)
        return (
            prompt if isinstance(prompt, str) else json.dumps(prompt, sort_keys=True, default=str)
        )

    def all_problems(self) -> list[Problem]:
        return self._problems["train"]

    @cached_property
    def listing(self) -> Listing:
        """Rows with one prompt stay in one split, unless there are too few prompts for that."""
        own = dict(self._problems)
        rest = own.pop("train")
        by_prompt = divided(rest, own, lambda problem: split_of(Problem(_prompt_part(problem), "")))
        listing = by_prompt if all(by_prompt.problems.values()) else divided(rest, own)
        for split in own:
            prompts = set(map(_prompt_part, listing.problems[split]))
            train = listing.problems["train"]
            if 2 * len(others := [p for p in train if _prompt_part(p) not in prompts]) > len(train):
                listing.keep_for_training(others, overlapped=split)
        return listing

    def warnings(self) -> list[str]:
        rows, found = self.all_problems(), []
        if repeats := len(rows) - len({problem.id for problem in rows}):
            found.append(
                f"{self.data}: {repeats} of {len(rows)} rows repeat another, and count once"
            )
        prompts = set(map(_prompt_part, self.listing.problems["train"]))
        for split in SPLITS[:2]:
            tested = self.listing.problems[split]
            if alike := sum(_prompt_part(problem) in prompts for problem in tested):
                found.append(
                    f"{alike} of {len(tested)} {split} rows have the prompt of a training row, and "
                    "differ only in other columns"
                )
        if not any(map(self.row(rows[0]).get, (self.column, *_OTHER_NAMES))):
            found.append(
                f"the rows have no {self.column}, so one question may be both trained on and held "
                "out if its rows differ in any column. Set env.column to the question's"
            )
        return found

    def files(self) -> list[Path]:
        return [path for split in self._sources() for path in self._files_of(split)]

    def read_problems(self, path: Path) -> Sequence[Problem | BadRecord]:
        found = list(read_table(path, self.column, self._problem, self.needs_prompt))
        own = [p for split in self._sources() for p in self._found(split)]
        return _told_apart([found, own])[0]

    def _problem(self, record: Record) -> Problem:
        """The prompt's column gets the name that `column` spells, whatever its case was."""
        if self.column not in record:
            wanted = self.column.lower()
            record = {
                self.column if k.strip().lower() == wanted else k: v for k, v in record.items()
            }
        return Problem(prompt_id(self.prompt_key(Row(record))), json.dumps(record, default=str))

    @cached_property
    def _problems(self) -> dict[Split, list[Problem]]:
        sources, problems = self._sources(), {}
        for split, found in zip(sources, _told_apart([*map(self._found, sources)]), strict=True):
            problems[split] = split_off_bad(found, self.max_bad_share, "env")[0]
            if not problems[split]:
                raise RollforgeError(f"env.{_SETTING[split]}={sources[split]}: it holds no row")
        return problems

    def _sources(self) -> dict[Split, str]:
        return {split: found for split, key in _SETTING.items() if (found := getattr(self, key))}

    def _files_of(self, split: Split) -> list[Path]:
        if (path := user_path(self._sources()[split])).is_file():
            return [path]
        return [Path(cached["filename"]) for cached in self._dataset(split).cache_files]

    def _found(self, split: Split) -> Found:
        source, files = self._sources()[split], self._files_of(split)
        stamps = [(str(f.resolve()), f.stat().st_ctime_ns, f.stat().st_size) for f in files]
        key = json_digest([type(self).__name__, self.model_dump(mode="json"), split, stamps])
        if key not in _recently_read:
            if (path := user_path(source)).is_file():
                found = read_table(path, self.column, self._problem, self.needs_prompt)
            else:
                numbered = enumerate(self._dataset(split), start=1)
                found = converted(((f"{source}, row {n}", r) for n, r in numbered), self._problem)
            for oldest in list(_recently_read)[: 1 - len(_SETTING)]:
                del _recently_read[oldest]
            _recently_read[key] = list(found)
        return _recently_read[key]

    def _dataset(self, split: Split) -> Any:
        name = _DATASET_SPLIT.get(split, self.split)
        return open_dataset(self._sources()[split], self.subset, name, f"env.{_SETTING[split]}")


def _told_apart(tables: list[Found]) -> list[Found]:
    """Adds a digest of the whole row to each id that differing rows share, in any of `tables`."""
    texts = defaultdict(set)
    for problem in (found for table in tables for found in table if isinstance(found, Problem)):
        texts[problem.id].add(problem.text)
    # One row may be spelt in two ways: as 7 in JSON and "7" in CSV, or in another order.
    digests = {text: _row_digest(text) for own in texts.values() if len(own) > 1 for text in own}
    shared = {key for key, own in texts.items() if len({digests.get(text) for text in own}) > 1}
    return [
        [
            Problem(f"{p.id}-{digests[p.text]}", p.text)
            if isinstance(p, Problem) and p.id in shared
            else p
            for p in table
        ]
        for table in tables
    ]


def _row_digest(text: str) -> str:
    cells = {k.lower(): str(v) for k, v in json.loads(text).items() if v not in (None, "")}
    return json_digest(sorted(cells.items()))[:16]


def _prompt_part(problem: Problem) -> str:
    return problem.id.partition("-")[0]
