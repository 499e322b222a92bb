"""The random baseline: what well-formed replies, chosen blindly, score in a game."""

import random
from collections.abc import Sequence

from components.common.seeds import EVALUATION_SEED, derive_seed
from components.envs.base import Env
from components.types import Problem


def random_outcomes(env: Env, problems: Sequence[Problem]) -> list[float]:
    """1 for each problem that blind, well-formed replies solve, else 0."""

    def play(problem: Problem) -> float:
        game, rng = env.start(problem), random.Random(derive_seed(EVALUATION_SEED, problem.id))
        for _ in range(env.max_turns):
            if (step := game.act(env.random_reply(rng))).done:
                break
        return float(step.success)

    return [play(problem) for problem in problems]
