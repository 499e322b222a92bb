"""Reads and writes banks, which are the fixed sets of problems that a model is evaluated on."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from pydantic import NonNegativeFloat, PositiveInt

from components.common.settings import Settings
from components.io.files import read_json, write_json
from components.types import Problem

METRIC = "solve_rate"
# A run with no env is scored on held-out logs, by loss after SFT and by accuracy after DPO.
LOSS, PREFERENCE = "loss", "preference_accuracy"


class EvaluationSettings(Settings):
    temperature: NonNegativeFloat = 0.5  # The sampling temperature in scoring. 0 is greedy.
    # How many proxy banks there are. They are the validation sets that pick a checkpoint.
    proxy_banks: PositiveInt = 4
    proxy_size: PositiveInt = 64  # Each proxy bank has this many problems.
    held_out: bool = True  # If false, the held-out bank is never built or scored.
    held_out_size: PositiveInt = 512  # The most problems in the held-out bank.


def write_bank(problems: Sequence[Problem], folder: Path) -> None:
    write_json(folder / "bank.json", {"problems": [asdict(problem) for problem in problems]})


def read_bank(folder: Path) -> list[Problem]:
    return [Problem(**problem) for problem in read_json(folder / "bank.json")["problems"]]
