"""The agent that calls tools until it answers."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from components.agents.env_loop import AgentSettings
from components.agents.speakers import SamplerSpeaker, Speaker
from components.common.messages import Message, text_of
from components.common.seeds import derive_seed
from components.common.together import together
from components.envs.tools import ToolEnv
from components.envs.tools.task import Task
from components.envs.tools.toolbox import CallFailed, contained
from components.models.chat import Chat
from components.models.tool_template import CALL_TAG
from components.sampling.endpoint import ContextFull, EndpointError
from components.types import Episode, Problem, Sampler, Turn


class Attempt:
    """One episode in the making. Whatever goes wrong in it ends a call or the episode, no more."""

    def __init__(
        self, env: ToolEnv, problem: Problem, speaker: Speaker, seed: int, instructions: bool = True
    ) -> None:
        self._env, self._problem, self._speaker, self._seed = env, problem, speaker, seed
        self._task = Task.of(problem)
        self._toolbox = env.toolbox(self._task)
        system = [{"role": "system", "content": env.instructions()}]
        self._messages: list[Message] = system if instructions and env.instructions() else []
        self._messages.append({"role": "user", "content": self._task.prompt})
        self._turns: list[Turn] = []
        self._told = self._tokens = 0
        self._success = False
        self._error: str | None = None
        self.end_reason: str | None = None
        self.seconds = 0.0

    async def speak(self) -> None:
        number = len(self._turns)
        try:
            said = await self._speaker.reply(
                self._messages, self._toolbox.schemas, derive_seed(self._seed, number)
            )
        except EndpointError as error:
            self.end_reason = "context_full" if isinstance(error, ContextFull) else "endpoint_error"
            self._error = str(error)
            return
        calls = said.message.get("tool_calls", ())
        for at, call in enumerate(calls):
            call["id"] = call["id"] or f"call_{number}_{at}"
        if said.truncated:
            self.end_reason = "truncated"
        elif not calls:
            self.end_reason = "malformed_call" if CALL_TAG in text_of(said.message) else "done"
        self._messages.append(said.message)
        new, valid = tuple(self._messages[self._told :]), self.end_reason in (None, "done")
        self._turns.append(Turn(new, said.prompt_ids, said.completion, 0.0, valid=valid))
        self._told, self._tokens = len(self._messages), self._tokens + said.tokens

    async def act(self) -> None:
        """Run the last reply's calls, in order, or check its answer."""
        env = self._env
        if self.end_reason is None:
            for call in self._messages[-1]["tool_calls"]:
                self._messages.append(await self._toolbox.run(call))
            self.end_reason = "turn_limit" if len(self._turns) >= env.max_turns else None
        elif self.end_reason == "done":
            try:
                self._success = await contained(
                    lambda: env.succeeded(self._task, self._messages), env.tool_seconds
                )
            except CallFailed as failure:
                self.end_reason, self._error = "check_error", str(failure)

    def episode(self, group: int, index: int, policy_version: int = 0) -> Episode:
        """If the endpoint or the check failed, the agent did not, so it gets no outcome."""
        has_outcome = self.end_reason not in ("endpoint_error", "check_error")
        reward = (1.0 if self._success else -1.0) * has_outcome
        last = self._turns[-1] if self._turns else Turn.without_ids(())
        messages = (*last.messages, *self._messages[self._told :])
        last = Turn(messages, last.prompt_ids, last.completion, reward, valid=last.valid)
        return Episode(
            self._problem.id,
            group,
            index,
            (*self._turns[:-1], last),
            self._success,
            str(self.end_reason),
            policy_version=policy_version,
            has_outcome=has_outcome,
            task_type=self._task.type,
            tools=tuple(self._toolbox.schemas),
            error=self._error,
            tokens=self._tokens,
            seconds=self.seconds,
        )


async def play(attempts: Sequence[Attempt]) -> None:
    """All speak, then all act, so that a sampler's batches never depend on a tool's timing.

    Each is charged an equal share of the time of the turns that it took part in.
    """
    while playing := [attempt for attempt in attempts if attempt.end_reason is None]:
        began = time.monotonic()
        await together(attempt.speak() for attempt in playing)
        await together(attempt.act() for attempt in playing)
        share = (time.monotonic() - began) / len(playing)
        for attempt in playing:
            attempt.seconds += share


@dataclass(frozen=True)
class ToolAgent:
    env: ToolEnv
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
        """A group of `episodes` for each problem."""
        settings = self.settings
        attempts = {
            (group, index): Attempt(
                self.env,
                problem,
                SamplerSpeaker(
                    self.chat, self.sampler, temperature, settings.max_new_tokens, group
                ),
                derive_seed(seed, problem.id, index),
                settings.instructions,
            )
            for group, problem in enumerate(problems)
            for index in range(episodes)
        }
        await play(list(attempts.values()))
        return [attempt.episode(*place, policy_version) for place, attempt in attempts.items()]
