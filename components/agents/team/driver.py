"""Playing a workflow against swarm servers, as any client would."""

import asyncio
import random
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from components.agents.team.workflow import Member, Rewards, Workflow
from components.common.errors import RollforgeError
from components.common.seeds import derive_seed
from components.common.together import together
from components.judges import JudgeContext
from components.swarm import AsyncSwarmClient
from components.swarm.client import Endpoint
from components.types import Problem

_MOST_UNFINISHED = 0.5


@dataclass
class Driver:
    workflow: Workflow
    urls: Mapping[str, str]  # By the role that owns each server.
    shares: Mapping[str, str]
    shared_reward: bool = False

    async def play(
        self,
        problems: Sequence[Problem],
        episodes: int,
        seed: int,
        context: JudgeContext,
        evaluating_at: float | None = None,
    ) -> list[Rewards]:
        """Each server's reward for each episode, by the role that owns it.

        All episodes begin before any ends, so that no server's batch fills with a part of them.
        With `evaluating_at`, a temperature, nothing is trained on.
        """
        import openai

        plays = [(problem, index) for problem in problems for index in range(episodes)]
        async with AsyncExitStack() as stack:
            enter = stack.enter_async_context
            clients = {role: await enter(AsyncSwarmClient(url)) for role, url in self.urls.items()}
            http = openai.DefaultAsyncHttpxClient(trust_env=False)
            api = await enter(
                openai.AsyncOpenAI(
                    base_url=next(iter(self.urls.values())),
                    api_key="none",
                    http_client=http,
                    timeout=None,
                )
            )
            begun = {
                role: await together(client.begin_episode(evaluating_at is not None) for _ in plays)
                for role, client in clients.items()
            }

            async def play_one(at: int) -> Any:
                draws = derive_seed(seed, plays[at][0].id, plays[at][1])
                options = (
                    {}
                    if evaluating_at is None
                    else {"temperature": evaluating_at, "seed": draws % 2**31}
                )
                team = self._team(api, {role: begun[role][at][1] for role in clients}, options)
                try:
                    return await self.workflow.play(plays[at][0], team, random.Random(draws))
                except openai.BadRequestError as error:  # Such as a full context.
                    return error
                except openai.APIError as error:  # The server has given up on its open episodes.
                    raise ConnectionError(f"a swarm server failed: {error}") from error

            results = await together(map(play_one, range(len(plays))))
            rewards = await asyncio.to_thread(self._rewards, results, context)
            await together(
                client.abort_episode(episode_id)
                if (reward := self._trained_on(given, role)) is None
                else client.end_episode(problem.id, episode_id, reward)
                for role, client in clients.items()
                for (episode_id, _), (problem, _), given in zip(
                    begun[role], plays, rewards, strict=True
                )
            )
        return rewards

    def _team(
        self, api: Any, endpoints: dict[str, Endpoint], options: dict[str, Any]
    ) -> dict[str, Member]:
        team = {
            role: Member(api.copy(base_url=endpoint.base_url, api_key=endpoint.api_key), options)
            for role, endpoint in endpoints.items()
        }
        return team | {role: team[owner] for role, owner in self.shares.items()}

    def _rewards(self, results: list[Any], context: JudgeContext) -> list[Rewards]:
        """A model that plays several roles gets the mean of theirs."""
        errors = [result for result in results if isinstance(result, Exception)]
        if len(errors) > _MOST_UNFINISHED * len(results):
            raise RollforgeError(f"{len(errors)} of {len(results)} episodes failed: {errors[0]}")
        finished = [result for result in results if not isinstance(result, Exception)]
        given, rewards = iter(self.workflow.rewards(finished, context)), []
        for result in results:
            by_role = {} if isinstance(result, Exception) else next(given)
            by_server: Rewards = {}
            for owner in self.urls:
                roles = [owner, *(role for role, shared in self.shares.items() if shared == owner)]
                own = [value for role in roles if (value := by_role.get(role)) is not None]
                by_server[owner] = fmean(own) if len(own) == len(roles) else None
            rewards.append(by_server)
        return rewards

    def _trained_on(self, rewards: Rewards, role: str) -> float | None:
        first = self.workflow.roles()[0]
        return rewards[self.shares.get(first, first) if self.shared_reward else role]
