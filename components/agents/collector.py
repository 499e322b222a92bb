"""Collecting logs: many attempts at tool tasks, each saved as it ends, so a stop loses none."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from components.agents.env_loop import AgentSettings
from components.agents.scripted import ScriptedSpeaker
from components.agents.speakers import EndpointSpeaker, SamplerSpeaker, Speaker
from components.agents.tool_loop import Attempt, play
from components.common.errors import RollforgeError
from components.common.seeds import derive_seed
from components.common.settings import Settings
from components.common.together import together
from components.envs.splits import training_problems
from components.envs.tools import ToolEnv
from components.io.bad_records import BadRecord
from components.logs.inputs import read_file
from components.logs.journal import append
from components.logs.trajectory import Trajectory
from components.models.chat import Chat
from components.sampling.base import Engine
from components.sampling.endpoint import Endpoint, EndpointSettings
from components.types import Episode, Problem

Job = tuple[int, Problem, int]  # (group, problem, index)

_ENOUGH = 20  # Attempts after which the share that failed is taken seriously.


class CollectSettings(Settings):
    source: Literal["scripted", "model", "endpoint"] = "scripted"
    tasks: PositiveInt = 256
    attempts: PositiveInt = 4  # At each task.
    temperature: NonNegativeFloat = 1.0
    batch: PositiveInt = 128  # Attempts that a sampler of ours plays together.
    mistake_share: float = Field(0.5, ge=0, le=1)  # Of the scripted agent's attempts.
    endpoint: EndpointSettings | None = None
    max_failure_share: float = Field(0.2, ge=0, le=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.source == "endpoint") != (self.endpoint is not None):
            raise ValueError("source=endpoint goes with endpoint.url and endpoint.model; set all")
        return self


class Collector:
    def __init__(
        self,
        env: ToolEnv,
        settings: CollectSettings,
        agent: AgentSettings,
        seed: int,
        journal: Path,
    ) -> None:
        self._env, self._settings, self._agent = env, settings, agent
        self._seed, self._journal = seed, journal
        problems = training_problems(env, settings.tasks, seed, step=0)
        self._jobs = [(g, p, i) for g, p in enumerate(problems) for i in range(settings.attempts)]
        records = read_file(journal) if journal.exists() else ()
        self._done = {r[1][0].id: r[1][0] for r in records if not isinstance(r, BadRecord)}
        self._failures = 0
        self.left = [job for job in self._jobs if _name(job) not in self._done]

    def logs(self) -> list[Trajectory]:
        """In an order that does not depend on which finished first."""
        return [self._done[_name(job)] for job in self._jobs]

    async def from_script(self) -> None:
        share = self._settings.mistake_share
        for batch in self._batches():
            await self._play(batch, lambda job: ScriptedSpeaker(job[1], share, self._draws(job)))

    async def from_engine(self, engine: Engine, chat: Chat) -> None:
        temperature, limit = self._settings.temperature, self._agent.max_new_tokens
        for batch in self._batches():
            async with engine.serve({}) as sampler:
                await self._play(
                    batch, lambda job: SamplerSpeaker(chat, sampler, temperature, limit, job[0])
                )

    async def from_endpoint(self, settings: EndpointSettings) -> None:
        waiting = iter(self.left)
        async with Endpoint(settings) as endpoint:
            speaker = EndpointSpeaker(
                endpoint, self._settings.temperature, self._agent.max_new_tokens
            )

            async def work() -> None:
                for job in waiting:
                    await self._play([job], lambda _: speaker)

            await together(work() for _ in range(settings.concurrency))

    def _batches(self) -> list[list[Job]]:
        size = self._settings.batch
        return [self.left[at : at + size] for at in range(0, len(self.left), size)]

    def _draws(self, job: Job) -> int:
        return derive_seed(self._seed, job[1].id, job[2])

    async def _play(self, jobs: Sequence[Job], speaker: Callable[[Job], Speaker]) -> None:
        attempts = [
            Attempt(self._env, job[1], speaker(job), self._draws(job), self._agent.instructions)
            for job in jobs
        ]
        await play(attempts)
        for (group, _, index), attempt in zip(jobs, attempts, strict=True):
            self._keep(attempt.episode(group, index))
        await asyncio.sleep(0)  # A script never waits, and a stop must get its turn.

    def _keep(self, episode: Episode) -> None:
        """One that has no outcome is left out of the journal, so that a resumed run tries again."""
        settings = self._settings
        agent: str = settings.source
        if settings.endpoint and agent == "endpoint":
            agent = settings.endpoint.model
        synthetic = {"synthetic": True} if settings.source == "scripted" else {}
        trajectory = Trajectory.of(episode, model=agent, **synthetic)
        self._done[trajectory.id] = trajectory
        if episode.has_outcome:
            append(self._journal, trajectory)
            return
        self._failures += 1
        tried = max(len(self._done), min(_ENOUGH, len(self._jobs)))
        if self._failures > settings.max_failure_share * tried:
            raise RollforgeError(
                f"{self._failures} of {len(self._done)} attempts ended in {episode.end_reason}, "
                f"which is over collect.max_failure_share: {episode.error}. Run the same command "
                "again to carry on"
            )


def _name(job: Job) -> str:
    return f"{job[1].id}-{job[2]}"
