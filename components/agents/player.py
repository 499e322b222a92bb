"""A model in memory, with all that it needs to play an env."""

import logging
from collections.abc import Sequence
from pathlib import Path

from components.agents.env_loop import AgentSettings, EnvAgent
from components.envs.base import Env, Problem
from components.episode import Episode
from components.interrupt import Interrupt
from components.models.loading import load_tokenizer
from components.models.policy import Policy
from components.models.settings import ModelSettings
from components.sampling.base import SamplerSettings
from components.sampling.chat import Chat
from components.sampling.contexts import why_not_packable
from components.sampling.local import TransformersSampler

log = logging.getLogger(__name__)


class Player:
    def __init__(
        self,
        folder: Path,
        policy: Policy,
        model: ModelSettings,
        sampler: SamplerSettings,
        env: Env,
        agent: AgentSettings,
        interrupt: Interrupt,
    ) -> None:
        self.policy = policy
        if obstacle := why_not_packable(policy):
            log.warning("this model takes the slower, unpacked path, because %s", obstacle)
        self.packed = obstacle is None
        self.sampler = TransformersSampler(policy, self.packed, sampler.cache_tokens, interrupt)
        chat = Chat.for_model(policy.model, load_tokenizer(folder, model))
        self._agent = EnvAgent(env, agent, chat, self.sampler)

    def play(
        self,
        problems: Sequence[Problem],
        episodes: int,
        temperature: float,
        seed: int,
        policy_version: int = 0,
    ) -> list[Episode]:
        try:
            return self._agent.rollout(problems, episodes, temperature, seed, policy_version)
        finally:
            # The weights are about to change, and no rollout may depend on what ran before it.
            self.sampler.forget()
