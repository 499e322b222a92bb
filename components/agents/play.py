"""Plays a batch of problems with any agent. Training, evaluation and collection all use it."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace

from components.common.errors import RollforgeError
from components.common.seeds import derive_seed
from components.envs.base import BaseEnv
from components.sampling.endpoint import EndpointError
from components.sampling.lockstep import in_lockstep
from components.types import POLICY, Agent, Attempt, ChatModel, Episode, JudgeContext, Problem

Played = tuple[list[Episode], dict[str, float]]  # The episodes, and the samplers' metrics.

_MAX_FAILED_SHARE = 0.5


async def play_batch(
    agent: Agent,
    env: BaseEnv,
    problems: Sequence[Problem],
    models: Mapping[str, ChatModel],
    episodes: int,
    seed: int,
    policy_version: int = 0,
    context: JudgeContext | None = None,
) -> Played:
    """Opens the models, plays each problem `episodes` times, and closes the models.

    Returns the episodes in (group, index) order, and the metrics summed over the models.
    """
    attempts = [
        Attempt(problem, group, index, seed, policy_version)
        for group, problem in enumerate(problems)
        for index in range(episodes)
    ]
    distinct = list(dict.fromkeys(models.values()))
    async with AsyncExitStack() as stack:
        for model in distinct:
            await stack.enter_async_context(model)
        played = await play_attempts(agent, env, attempts, models)
    errors = [attempt.error for attempt in attempts if attempt.error]
    if len(errors) > _MAX_FAILED_SHARE * len(attempts):
        raise RollforgeError(f"{len(errors)} of {len(attempts)} episodes failed: {errors[0]}")
    played = await agent.finish_batch(env, attempts, played, context or JudgeContext())
    metrics: Counter[str] = Counter()
    for model in distinct:
        metrics.update(model.metrics)
    return [episode for own in played for episode in own], dict(metrics)


async def play_attempts(
    agent: Agent, env: BaseEnv, attempts: Sequence[Attempt], models: Mapping[str, ChatModel]
) -> list[list[Episode]]:
    """Returns the episodes of each attempt. The models must already be open."""
    size = agent.max_concurrent or len(attempts) or 1
    played: list[list[Episode]] = []
    for start in range(0, len(attempts), size):
        played += await _play_together(agent, env, attempts[start : start + size], models)
    return played


async def _play_together(
    agent: Agent, env: BaseEnv, attempts: Sequence[Attempt], models: Mapping[str, ChatModel]
) -> list[list[Episode]]:
    """Attempts that run at the same time are each charged an equal share of that time."""
    running, seconds, last_end = len(attempts), 0.0, time.monotonic()

    async def play(attempt: Attempt) -> list[Episode]:
        nonlocal running, seconds, last_end
        own = {r: m.for_attempt(attempt.group, _seed(attempt, r)) for r, m in models.items()}
        try:
            episodes = await agent.play(env, attempt, own)
        except EndpointError as error:
            attempt.error = str(error)
            failed = attempt.episode([], False, error.end_reason, error=attempt.error)
            episodes = [replace(failed, role=role, has_outcome=False) for role in models]
        now = time.monotonic()
        seconds += (now - last_end) / running
        running, last_end = running - 1, now
        return [replace(episode, seconds=seconds) for episode in episodes]

    return await in_lockstep(map(play, attempts))


def _seed(attempt: Attempt, role: str) -> int:
    return attempt.seed if role == POLICY else derive_seed(attempt.seed, role)
