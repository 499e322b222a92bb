"""The agent for a user's own function, which reaches the model through OpenAI's API."""

import asyncio
import inspect
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache, cached_property
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, NonNegativeFloat, PositiveInt, model_validator

from components.agents.faults import finite
from components.common.targets import Section, build, named_callable
from components.common.user_code import call_in_thread, waiting
from components.envs.rows import RowsEnv
from components.sampling.lockstep import current_episode
from components.swarm.calls import turns_of
from components.swarm.loopback import Session, serving
from components.types import POLICY, Agent, Attempt, ChatModel, Episode, JudgeContext, Turn

log = logging.getLogger(__name__)

_SETTLE_SECONDS = 0.1  # Calls that an agent makes at once reach us a little apart.


class FunctionAgent(Agent):
    """Calls `function(row, endpoint)`, which is sync or async and returns the reward."""

    plays = RowsEnv
    not_in_cache_key: ClassVar[tuple[str, ...]] = ("lockstep_seconds",)

    # Your agent, as `module.name`. It takes `(row, endpoint)` and returns the reward.
    function: Annotated[Section, BeforeValidator(named_callable)]
    # The most calls of the model in one episode. Later ones get a 400.
    max_calls: PositiveInt = 256
    # If no episode asks or ends for this long, the model answers those that wait, and warns that
    # the run may not repeat. Set it to 0 if episodes wait for each other, as on a semaphore.
    lockstep_seconds: NonNegativeFloat = 30

    @model_validator(mode="after")
    def _check_signature(self) -> Self:
        signature = inspect.signature(self.solve)
        try:
            signature.bind("row", "endpoint")
        except TypeError as error:
            raise ValueError(
                f"function: {self.name}{signature} cannot be called as {self.name}(row, endpoint): "
                f"{error}"
            ) from error
        return self

    @cached_property
    def solve(self) -> Callable[..., Any]:
        return build(self.function)

    @property
    def name(self) -> str:
        return str(self.function["_target_"])

    def attempts_at_once(self, concurrency: int) -> int:
        """A call lasts its whole episode, so one that had to queue would block the barrier."""
        return concurrency

    async def play(
        self, env: RowsEnv, attempt: Attempt, models: Mapping[str, ChatModel]
    ) -> list[Episode]:
        current_episode.get()[0].allow_for_http(_SETTLE_SECONDS, self.lockstep_seconds)
        async with serving(models[POLICY], self.max_calls) as session:
            given = await self._result(env.row(attempt.problem), session)
        if session.fault.done():
            with waiting():  # This marks the error as the model's, and not the episode's.
                raise session.fault.result()
        reward, answers = finite(given, self.name), session.answers()
        *turns, last = turns_of(answers) or [Turn.without_ids(())]
        episode = attempt.episode(
            [*turns, replace(last, reward=reward)],
            success=reward >= env.success_from,
            tools=next((tuple(own.call.tools) for own in answers if own.call.tools), ()),
            tokens=sum(own.reply.tokens for own in answers),
            row=env.other_columns(env.row(attempt.problem)),
        )
        return [episode]

    async def finish_batch(
        self,
        env: RowsEnv,
        attempts: Sequence[Attempt],
        played: list[list[Episode]],
        context: JudgeContext,
    ) -> list[list[Episode]]:
        finished = [episode for (episode,) in played if episode.has_outcome]
        if len(finished) > 1 and not any(episode.messages for episode in finished):
            _warn_of_no_calls(self.name)
        return played

    async def _result(self, row: Mapping[str, Any], session: Session) -> Any:
        """Returns what the function does, or None as soon as the model fails."""
        running = asyncio.create_task(
            call_in_thread(_with_a_loop, self.solve, row, session.endpoint)
        )
        try:
            await asyncio.wait([running, session.fault], return_when=asyncio.FIRST_COMPLETED)
        finally:
            running.cancel()
            await asyncio.gather(running, return_exceptions=True)
        if session.fault.done():
            return None
        if running.cancelled():
            raise RuntimeError(f"{self.name} raised CancelledError")
        if running.exception() and session.context_full:
            raise session.context_full
        return running.result()


def _with_a_loop(solve: Callable[..., Any], *arguments: Any) -> Any:
    """A framework's `run_sync` makes a loop for its thread if there is none, and never closes it.

    With a thread for each episode, such loops would use up the process's file descriptors.
    """
    if inspect.iscoroutinefunction(solve):
        return solve(*arguments)
    with closing(asyncio.new_event_loop()) as loop:
        asyncio.set_event_loop(loop)
        return solve(*arguments)


@cache
def _warn_of_no_calls(name: str) -> None:
    log.warning(
        "%s never called the model in a whole batch. Check that its client is given "
        "endpoint.base_url and endpoint.api_key",
        name,
    )
