"""A model in memory, with all that it needs to play an env."""

import logging
from collections.abc import Coroutine, Sequence
from typing import Any

from components.agents.env_loop import AgentSettings, EnvAgent
from components.agents.tool_loop import ToolAgent
from components.agents.weave.episode import WeaveAgent
from components.common.interrupt import Interrupt
from components.envs.base import BaseEnv
from components.envs.tools import ToolEnv
from components.envs.weave import WeaveEnv
from components.models.chat import Chat
from components.models.policy import Policy
from components.sampling.base import Engine
from components.sampling.contexts import why_not_packable
from components.sampling.local import TransformersSampler
from components.sampling.settings import SamplerSettings
from components.types import Episode, Problem

log = logging.getLogger(__name__)

Played = tuple[list[Episode], dict[str, float]]  # The second part is the sampler's metrics.

_AGENTS: dict[type, Any] = {ToolEnv: ToolAgent, WeaveEnv: WeaveAgent, object: EnvAgent}


class Player:
    def __init__(
        self,
        policy: Policy,
        tokenizer: Any,
        sampler: SamplerSettings,
        env: BaseEnv | None,
        agent: AgentSettings,
        interrupt: Interrupt,
        server: Engine | None = None,
    ) -> None:
        """Without a `server`, the transformers sampler plays."""
        self.policy = policy
        if obstacle := why_not_packable(policy):
            log.warning("this model takes the slower, unpacked path, because %s", obstacle)
        self.packed, self.served = obstacle is None, server is not None
        self.engine: Engine = server or TransformersSampler(
            policy, self.packed, sampler.cache_tokens, interrupt
        )
        self.chat = Chat.for_model(policy.model, tokenizer)
        if server:
            limit = sampler.context_tokens
            self.chat.max_length = min(limit, self.chat.max_length or limit)
        self.env, self._agent, self._interrupt = env, agent, interrupt

    def play(
        self, problems: Sequence[Problem], episodes: int, temperature: float, seed: int
    ) -> list[Episode]:
        return self._interrupt.run(self.prepare(problems, episodes, temperature, seed))[0]

    def prepare(
        self,
        problems: Sequence[Problem],
        episodes: int,
        temperature: float,
        seed: int,
        policy_version: int = 0,
    ) -> Coroutine[Any, Any, Played]:
        """A rollout of today's weights. With a server, another thread may run it, and later."""
        metrics: dict[str, float] = {}
        serving = self.engine.serve(metrics)

        async def rollout() -> Played:
            async with serving as sampler:
                kind = next(a for env, a in _AGENTS.items() if isinstance(self.env, env))
                agent = kind(self.env, self._agent, self.chat, sampler)
                played = await agent.rollout(problems, episodes, temperature, seed, policy_version)
            return played, metrics

        return rollout()
