"""The time and memory that a run takes."""

import resource
import sys
from typing import Any

from tasks.config import RecipeConfig
from tasks.training_run import RecipeRun

# Saving, merging and validating cost a few loads of the model, and start one more Python.
_LOADS, _START_SECONDS = 4, 15
# An untrained policy wanders, so it meets more distinct contexts than a trained one.
_UNTRAINED = 2


def out_of_time(run: RecipeRun[Any], metrics: dict[str, float], load_seconds: float) -> bool:
    """Whether one more step would eat into the time kept back to merge and evaluate."""
    config = run.config
    if config.budget_minutes is None:
        return False
    # Until a proxy score has been timed, one episode is taken to cost half as much as a group.
    played = metrics.get("seconds/rollout", 0) / metrics.get("rollout/groups", 1) / 2
    per_problem = (
        run.seconds_per_problem or played or metrics["seconds/step"] / metrics["train/batch"]
    )
    # Two proxy scores: one may fall due now, and the last checkpoint needs its own.
    problems = 2 * run.bank_sizes["proxy"] + (1 + _UNTRAINED) * run.bank_sizes.get("held_out", 0)
    reserve = problems * per_problem + _LOADS * load_seconds + _START_SECONDS
    return run.seconds_spent() + metrics["seconds/step"] + reserve > 60 * config.budget_minutes


def proxy_problems(config: RecipeConfig) -> int:
    return config.evaluation.proxy_banks * config.evaluation.proxy_size


def held_out_problems(config: RecipeConfig) -> int:
    """The work of scoring the trained and the untrained model, in problems of the former."""
    return config.evaluation.held_out * config.evaluation.held_out_size * (1 + _UNTRAINED)


def peak_memory() -> dict[str, int]:
    """Bytes so far, of this process."""
    unit = 1 if sys.platform == "darwin" else 1024
    peaks = {"host": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit}
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        peaks["cuda"] = torch.cuda.max_memory_allocated()
    return peaks
