"""`rollforge.json`: what an export says about its own training."""

from pathlib import Path
from statistics import fmean
from typing import Any

from pydantic import BaseModel, ValidationError

from components.common.settings import explain
from components.io.files import DamagedFile, read_json, write_json

NAME = "rollforge.json"
# The largest `logprob_gap` that is put down to rounding, by the dtype that a policy computes in.
TOLERANCE = {"float32": 2e-4, "bfloat16": 0.03}


class Probe(BaseModel):
    """Sequences, and the log-prob that the live policy gave each token after the first."""

    ids: list[list[int]]
    logprobs: list[list[float]]
    dtype: str


class Card(BaseModel):
    step: int
    updates: int  # Steps that had a gradient.
    seen: list[str]  # The id of every problem that training saw, its ancestors' included.
    probe: Probe | None
    settings: dict[str, Any]  # The env and agent that it was trained with.

    def write(self, folder: Path) -> None:
        write_json(folder / NAME, self.model_dump())


def logprob_gap(found: list[list[float]], expected: list[list[float]]) -> float:
    rows = zip(found, expected, strict=True)
    return fmean(abs(a - b) / (1 + abs(b)) for row in rows for a, b in zip(*row, strict=True))


def read_card(folder: Path) -> Card | None:
    if not (folder / NAME).exists():
        return None
    try:
        return Card(**read_json(folder / NAME))
    except ValidationError as error:
        raise DamagedFile(f"{folder / NAME}: {explain(error)}") from error
