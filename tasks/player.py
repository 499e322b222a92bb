"""A loaded model with the env and the agent that it plays."""

from collections.abc import Coroutine, Sequence
from typing import Any

from components.agents.play import Played, play_batch
from components.common.targets import build
from components.sampling.loaded import LoadedModel
from components.types import POLICY, Agent, Problem

__all__ = ["Played", "Player"]


class Player(LoadedModel):
    def __init__(
        self, policy: Any, tokenizer: Any, sampler: Any, env: Any, agent: Agent, *rest: Any
    ) -> None:
        super().__init__(policy, tokenizer, sampler, *rest)
        self.env = env
        self.agent = env and build({"_target_": env.default_agent, **agent.model_dump()})

    def prepare(
        self,
        problems: Sequence[Problem],
        episodes: int,
        temperature: float,
        seed: int,
        policy_version: int = 0,
    ) -> Coroutine[Any, Any, Played]:
        models = {POLICY: self.chat_model(temperature, self.agent.max_new_tokens)}
        return play_batch(self.agent, self.env, problems, models, episodes, seed, policy_version)
