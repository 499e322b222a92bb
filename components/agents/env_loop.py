"""The agent that observes, replies and acts until its game ends."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import PositiveInt

from components.common.errors import RollforgeError
from components.common.seeds import derive_seed
from components.common.settings import Settings
from components.common.together import together
from components.envs.base import Env
from components.models.chat import Chat, Messages
from components.types import Episode, Problem, Request, Sampler, Turn


class AgentSettings(Settings):
    context: Literal["state", "history"] = "state"
    instructions: bool = True  # False leaves out the system prompt.
    max_new_tokens: PositiveInt = 400


@dataclass(frozen=True)
class EnvAgent:
    env: Env
    settings: AgentSettings
    chat: Chat
    sampler: Sampler

    async def rollout(
        self,
        problems: Sequence[Problem],
        episodes: int,
        temperature: float,
        seed: int,
        policy_version: int = 0,
    ) -> list[Episode]:
        """A group of `episodes` for each problem, all in flight together."""
        return await together(
            self.play(problem, group, index, temperature, seed, policy_version)
            for group, problem in enumerate(problems)
            for index in range(episodes)
        )

    async def play(
        self, problem: Problem, group: int, index: int, temperature: float, seed: int, version: int
    ) -> Episode:
        game = self.env.start(problem)
        texts = self.env.choices()
        choices = self.chat.choices(texts) if texts else None
        system = self.env.instructions() if self.settings.instructions else ""
        history: Messages = (("system", system),) if system else ()
        earlier = None
        turns: list[Turn] = []
        success, end_reason = False, "turn_limit"
        for number in range(self.env.max_turns):
            state, messages = game.state(), (*history, ("user", game.observe()))
            prompt = self.chat.prompt(messages, earlier)
            room = self.chat.room(prompt)
            if room < (max(map(len, choices)) if choices else 1):
                if not turns:
                    raise RollforgeError(
                        f"the first prompt of problem {problem.id} has {len(prompt.ids)} tokens, "
                        f"and the model's context holds {self.chat.max_length}. It begins "
                        f"{messages[-1][1][:60]!r}"
                    )
                end_reason = "context_full"
                break
            draw = derive_seed(seed, problem.id, index, number)
            limit = min(room, self.settings.max_new_tokens)
            completion = await self.sampler.sample(
                Request(prompt.ids, draw, temperature, limit, self.chat.stop_ids, choices, group)
            )
            if texts and choices:  # Looked up, since decoding may change the spelling.
                text = texts[choices.index(completion.ids)]
            else:
                text = self.chat.content(completion)
            # Some templates open the thinking themselves, so that the reply only closes it.
            opened = not texts and prompt.text.rstrip().endswith("<think>")
            step = game.act(f"<think>{text}" if opened else text)
            messages = (*messages, ("assistant", text))
            new = tuple({"role": r, "content": c} for r, c in messages[-2 if turns else 0 :])
            turns.append(Turn(new, prompt.ids, completion, step.reward, state, step.valid))
            success = step.success
            if step.done:
                end_reason = "done"
                break
            if self.settings.context == "history":
                history, earlier = messages, self.chat.followed_by(prompt, text, completion)
        return Episode(
            problem.id, group, index, tuple(turns), success, end_reason, policy_version=version
        )
