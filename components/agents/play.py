"""Plays a batch of problems with any agent. Training, evaluation and collection all use it."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace

from components.agents.faults import ends_the_run, finite, set_aside
from components.common.seeds import derive_seed
from components.common.user_code import PlayLimits, limited_by, supervised
from components.envs.base import BaseEnv
from components.sampling.endpoint import EndpointError
from components.sampling.lockstep import in_lockstep
from components.types import POLICY, Agent, Attempt, ChatModel, Episode, JudgeContext, Problem

Played = tuple[list[Episode], dict[str, float]]  # The episodes, and the samplers' metrics.


async def play_batch(
    agent: Agent,
    env: BaseEnv,
    problems: Sequence[Problem],
    models: Mapping[str, ChatModel],
    episodes: int,
    seed: int,
    policy_version: int = 0,
    context: JudgeContext | None = None,
    limits: PlayLimits | None = None,
) -> Played:
    """Opens the models, plays each problem `episodes` times, and closes the models.

    Returns the episodes in (group, index) order, and the metrics summed over the models. An
    attempt that fails gives episodes that are set aside; see faults.py.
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
        played = await play_attempts(agent, env, attempts, models, context, limits)
    metrics: Counter[str] = Counter()
    for model in distinct:
        metrics.update(model.metrics)
    return [episode for own in played for episode in own], dict(metrics)


async def play_attempts(
    agent: Agent,
    env: BaseEnv,
    attempts: Sequence[Attempt],
    models: Mapping[str, ChatModel],
    context: JudgeContext | None = None,
    limits: PlayLimits | None = None,
) -> list[list[Episode]]:
    """Returns the episodes of each attempt. The models must already be open."""
    limits = limits or PlayLimits()
    caps = agent.attempts_at_once(limits.concurrency), env.max_concurrent(), len(attempts)
    size = min(filter(None, caps), default=1)
    played: list[list[Episode]] = []
    with limited_by(limits):
        for start in range(0, len(attempts), size):
            played += await _play_together(agent, env, attempts[start : start + size], models)
        return await agent.finish_batch(env, attempts, played, context or JudgeContext())


async def _play_together(
    agent: Agent, env: BaseEnv, attempts: Sequence[Attempt], models: Mapping[str, ChatModel]
) -> list[list[Episode]]:
    """Attempts that run at the same time are each charged an equal share of that time."""
    running, seconds, last_end = len(attempts), 0.0, time.monotonic()

    async def play(attempt: Attempt) -> list[Episode]:
        nonlocal running, seconds, last_end
        episodes = await _play(agent, env, attempt, models)
        now = time.monotonic()
        seconds += (now - last_end) / running
        running, last_end = running - 1, now
        return [replace(episode, seconds=seconds) for episode in episodes]

    return await in_lockstep(map(play, attempts))


async def _play(
    agent: Agent, env: BaseEnv, attempt: Attempt, models: Mapping[str, ChatModel]
) -> list[Episode]:
    own = {role: m.for_attempt(attempt.group, _seed(attempt, role)) for role, m in models.items()}
    try:
        async with supervised() as supervisor:
            episodes = await agent.play(env, attempt, own)
        for episode in episodes:
            finite(episode.env_return, type(agent).__name__)
    except Exception as error:
        is_samplers = error is supervisor.model_error and not isinstance(error, EndpointError)
        if is_samplers or ends_the_run(error):
            raise
        episodes = [set_aside(attempt.episode([], role=r), attempt.problem, error) for r in models]
        attempt.error = episodes[0].error
    return episodes


def _seed(attempt: Attempt, role: str) -> int:
    return attempt.seed if role == POLICY else derive_seed(attempt.seed, role)
