"""The random baseline: the score of well-formed replies that are chosen blindly."""

import asyncio
import random
from collections.abc import Sequence

from components.common.seeds import EVALUATION_SEED, derive_seed
from components.common.together import together
from components.envs.base import Env, resolved
from components.types import Problem


def random_outcomes(env: Env, problems: Sequence[Problem]) -> list[float]:
    """Returns 1 for each problem that random replies solve, and 0 for the others."""

    async def play(problem: Problem) -> float:
        game = await resolved(env.start(problem))
        rng = random.Random(derive_seed(EVALUATION_SEED, problem.id))
        for _ in range(env.max_turns):
            if (step := await resolved(game.act(env.random_reply(rng)))).done:
                break
        return float(step.success)

    return asyncio.run(together(map(play, problems)))
