"""Splits problems into train, proxy (validation) and held-out sets by a hash of their ids."""

import random

from components.common.errors import RollforgeError
from components.common.seeds import derive_seed
from components.envs.base import BaseEnv, Split
from components.types import Problem

# Changing the salt would move problems that earlier runs trained on into the held-out bank.
_SALT = "rollforge-splits-1"
# This many draws in a row without a usable problem mean that none are left.
_MAX_MISSES = 5_000


def split_of(problem: Problem) -> Split:
    """Assigns 70% of problems to train, 10% to proxy and 20% to held-out."""
    bucket = derive_seed(_SALT, problem.id) % 10
    return "train" if bucket < 7 else "proxy" if bucket == 7 else "held_out"


def training_problems(env: BaseEnv, count: int, seed: int, step: int) -> list[Problem]:
    """Returns distinct training problems for one step."""
    rng = random.Random(derive_seed("problems", seed, step))
    return _distinct(env, "train", count, rng, step)


def bank(env: BaseEnv, split: Split, size: int) -> list[Problem]:
    """Returns a fixed evaluation set. A smaller bank is a prefix of a larger one."""
    return _distinct(env, split, size, random.Random(derive_seed(_SALT, split)), step=None)


def _distinct(
    env: BaseEnv, split: Split, count: int, rng: random.Random, step: int | None
) -> list[Problem]:
    """A bank has no `step`, so the difficulty schedule does not apply to it."""

    def usable(problem: Problem) -> bool:
        in_split = env.own_splits or split_of(problem) == split
        return in_split and (step is None or env.admits(problem, step))

    wanted = f"{split} problems" if step is None else f"training problems for step {step}"
    if (listed := env.all_problems()) is not None:
        fitting = sorted({p.id: p for p in listed if usable(p)}.values(), key=lambda p: p.id)
        if not fitting:
            raise RollforgeError(f"the env's {len(listed)} problems hold no {wanted}; add more")
        rng.shuffle(fitting)
        return fitting[:count]
    found: dict[str, Problem] = {}
    misses = 0
    while len(found) < count:
        problem = env.draw_from(split, rng)
        if problem.id not in found and usable(problem):
            found[problem.id], misses = problem, 0
        elif (misses := misses + 1) > _MAX_MISSES:
            setting = "the bank's size under evaluation" if step is None else "rollout.groups"
            raise RollforgeError(
                f"the env gave only {len(found)} of {count} distinct {wanted}; lower {setting} or "
                "widen the env's settings"
            )
    return list(found.values())
