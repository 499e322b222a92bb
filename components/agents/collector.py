"""Collects logs of many attempts. Finished attempts go to a journal, so a stop loses none."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from components.agents.play import play_attempts
from components.agents.scripted import GoldPathChatModel, ScriptedChatModel
from components.common.errors import RollforgeError
from components.common.settings import Settings
from components.common.together import together
from components.envs.base import BaseEnv, GoldPathEnv
from components.envs.splits import training_problems
from components.io.bad_records import BadRecord
from components.logs.journal import append
from components.logs.reading import read_file
from components.logs.trajectory import Trajectory
from components.sampling.endpoint import Endpoint, EndpointSettings
from components.sampling.endpoint_model import EndpointChatModel
from components.types import POLICY, Agent, Attempt, ChatModel, Episode

_MIN_ATTEMPTS = 20  # The share of failures is measured against at least this many attempts.


class CollectSettings(Settings):
    not_in_cache_key: ClassVar[tuple[str, ...]] = ("batch", "max_failure_share")

    # Who plays: a script (the shop's, or a game's gold paths), the recipe's own model, or the model
    # at `collect.endpoint`.
    source: Literal["scripted", "model", "endpoint"] = "scripted"
    tasks: PositiveInt = 256  # How many training tasks are played.
    attempts: PositiveInt = 4  # The number of attempts at each task.
    temperature: NonNegativeFloat = 1.0  # The sampling temperature of the model that plays.
    batch: PositiveInt = 128  # The number of attempts that a local model plays together.
    mistake_share: float = Field(0.5, ge=0, le=1)  # The share of scripted attempts with a mistake.
    # The API to collect from, with `collect.source=endpoint`.
    endpoint: EndpointSettings | None = None
    # The run stops if more than this share of attempts end without an outcome.
    max_failure_share: float = Field(0.2, ge=0, le=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.source == "endpoint") != (self.endpoint is not None):
            raise ValueError("source=endpoint goes with endpoint.url and endpoint.model; set all")
        return self


class Collector:
    def __init__(
        self, env: BaseEnv, agent: Agent, settings: CollectSettings, seed: int, journal: Path
    ) -> None:
        self._env, self._agent, self._settings, self._journal = env, agent, settings, journal
        self._problems = training_problems(env, settings.tasks, seed, step=0)
        self._attempts = [
            Attempt(problem, group, index, seed)
            for group, problem in enumerate(self._problems)
            for index in range(settings.attempts)
        ]
        records = read_file(journal) if journal.exists() else ()
        self._done = {r[1][0].id: r[1][0] for r in records if not isinstance(r, BadRecord)}
        self._failures = 0
        self.left = [attempt for attempt in self._attempts if _log_id(attempt) not in self._done]

    def logs(self) -> list[Trajectory]:
        """Returns the logs in an order that does not depend on which attempt finished first."""
        return [self._done[_log_id(attempt)] for attempt in self._attempts]

    async def run(self, chat_model: Callable[[], ChatModel] | None = None) -> None:
        """Plays the attempts that are left. `source=model` calls `chat_model` for each batch."""
        settings = self._settings
        if settings.source == "endpoint" and settings.endpoint:
            await self._run_endpoint(settings.endpoint)
            return
        for start in range(0, len(self.left), settings.batch):
            assert chat_model or settings.source == "scripted"
            async with chat_model() if chat_model else self._script() as model:
                await self._play(self.left[start : start + settings.batch], model)

    def _script(self) -> ChatModel:
        if isinstance(self._env, GoldPathEnv):
            return GoldPathChatModel(self._env, self._problems)
        return ScriptedChatModel(self._problems, self._settings.mistake_share)

    async def _run_endpoint(self, endpoint: EndpointSettings) -> None:
        waiting, limits = iter(self.left), (self._settings.temperature, self._agent.max_new_tokens)

        async def work() -> None:
            for attempt in waiting:
                await self._play([attempt], model)

        async with EndpointChatModel(Endpoint(endpoint), *limits) as model:
            await together(work() for _ in range(endpoint.concurrency))

    async def _play(self, attempts: Sequence[Attempt], model: ChatModel) -> None:
        for episodes in await play_attempts(self._agent, self._env, attempts, {POLICY: model}):
            self._keep(episodes[0])

    def _keep(self, episode: Episode) -> None:
        """An episode with no outcome stays out of the journal, so a resumed run tries it again."""
        settings = self._settings
        model: str = settings.source
        if settings.endpoint and model == "endpoint":
            model = settings.endpoint.model
        synthetic = {"synthetic": True} if settings.source == "scripted" else {}
        trajectory = Trajectory.of(episode, model=model, **synthetic)
        self._done[trajectory.id] = trajectory
        if episode.has_outcome:
            append(self._journal, trajectory)
            return
        self._failures += 1
        tried = max(len(self._done), min(_MIN_ATTEMPTS, len(self._attempts)))
        if self._failures > settings.max_failure_share * tried:
            raise RollforgeError(
                f"{self._failures} of {len(self._done)} attempts ended in {episode.end_reason}, "
                f"which is over collect.max_failure_share: {episode.error}. Run the same command "
                "again to carry on"
            )


def _log_id(attempt: Attempt) -> str:
    return f"{attempt.problem.id}-{attempt.index}"
