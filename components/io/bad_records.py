"""Sets aside the unreadable records of a user's file, and fails if there are too many."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, TypeVar

from pydantic import BeforeValidator, Field

from components.common.errors import RollforgeError
from components.common.settings import Settings
from components.common.targets import Section, named_callable

log = logging.getLogger(__name__)

Item = TypeVar("Item")


class ReadSettings(Settings):
    # The command stops if more than this share of the records are unreadable.
    max_bad_share: float = Field(0.2, ge=0, le=1)
    # A tokenizer that decodes Atropos groups which hold only token ids.
    tokenizer: str | None = Field(None, min_length=1)
    # A function of yours, as `module.name`, that turns a record into a log.
    reader: Annotated[Section, BeforeValidator(named_callable)] | None = None
    split: str = Field("train", min_length=1)  # The split of a dataset to read.
    subset: str | None = Field(None, min_length=1)  # The subset of a dataset to read.


class Unreadable(Exception):
    """Says what is wrong with one record. The code that catches it adds the file and line."""


@dataclass(frozen=True, slots=True)
class BadRecord:
    place: str  # file:line
    cause: str
    text: str = ""

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}"


def check_share(
    first: BadRecord | str | None, bad: int, good: int, limit: float, section: str = "read"
) -> None:
    if first is None:
        return
    counted = f"{bad} of {bad + good} records cannot be read"
    if not good or bad > limit * (bad + good) + 1e-9:
        raise RollforgeError(f"{first} ({counted}, and {section}.max_bad_share is {limit:g})")
    log.warning("%s, and are set aside. The first is %s", counted, first)


def split_off_bad(
    records: Iterable[Item | BadRecord], limit: float, section: str = "read"
) -> tuple[list[Item], list[BadRecord]]:
    good: list[Item] = []
    bad: list[BadRecord] = []
    for record in records:
        if isinstance(record, BadRecord):
            bad.append(record)
        else:
            good.append(record)
    check_share(bad[0] if bad else None, len(bad), len(good), limit, section)
    return good, bad
