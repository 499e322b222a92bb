"""Fixed sets of problems, and the outcome of one episode on each."""

import random
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from pydantic import NonNegativeFloat, PositiveInt

from components.envs.base import Env, Problem
from components.files import read_json, write_json
from components.seeds import derive_seed
from components.settings import Settings

METRIC = "solve_rate"
# Where there is nothing to execute: after SFT, and after DPO.
LOSS, PREFERENCE = "loss", "preference_accuracy"
# Every policy meets the same random draws, which sharpens paired comparisons.
SEED = derive_seed("evaluation")


class EvaluationSettings(Settings):
    temperature: NonNegativeFloat = 0.5
    proxy_banks: PositiveInt = 4
    proxy_size: PositiveInt = 64  # Of each bank.
    held_out: bool = True
    held_out_size: PositiveInt = 512


def write_bank(problems: Sequence[Problem], folder: Path) -> None:
    write_json(folder / "bank.json", {"problems": [asdict(problem) for problem in problems]})


def read_bank(folder: Path) -> list[Problem]:
    return [Problem(**problem) for problem in read_json(folder / "bank.json")["problems"]]


def random_outcomes(env: Env, problems: Sequence[Problem]) -> list[float]:
    """1 for each problem that blind, well-formed replies solve, else 0."""

    def play(problem: Problem) -> float:
        game, rng = env.start(problem), random.Random(derive_seed(SEED, problem.id))
        for _ in range(env.max_turns):
            if (step := game.act(env.random_reply(rng))).done:
                break
        return float(step.success)

    return [play(problem) for problem in problems]
