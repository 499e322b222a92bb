"""A swarm server, which hands its clients' calls from the HTTP thread to the sampler."""

import asyncio
import os
from typing import TYPE_CHECKING, Any

from components.common.errors import RollforgeError
from components.sampling.chat_models import SamplerChatModel
from components.swarm.api import HttpThread, run_in
from components.swarm.app import is_loopback, make_app
from components.swarm.pool import Pool
from components.swarm.wire import TOKEN_VARIABLE, Refused, Status
from components.types import Completion, Episode, Request, Sampler

if TYPE_CHECKING:
    from components.sampling.loaded import LoadedModel

_SHORTEST_TOKEN = 16


class SwarmServer:
    """The server listens as soon as it is made, but episodes begin only while `collect` runs."""

    def __init__(self, pool: Pool, host: str, port: int) -> None:
        token = os.environ.get(TOKEN_VARIABLE)
        if not is_loopback(host) and len(token or "") < _SHORTEST_TOKEN:
            raise RollforgeError(
                f"host={host} is beyond loopback, so set {TOKEN_VARIABLE} to a secret of at least "
                f"{_SHORTEST_TOKEN} characters, here and for each client"
            )
        self._http = HttpThread(host, port)
        self.url, self._loop, self.pool = self._http.url, self._http.loop, pool
        self._model: SamplerChatModel | None = None
        self._outcome: asyncio.Future[dict[str, Any]] = self._loop.create_future()
        # Clients drop an idle connection after five seconds. Waiting longer avoids racing them.
        self._http.start(
            make_app(pool, self._current_model, self._outcome, token), timeout_keep_alive=75
        )

    async def collect(
        self,
        model: "LoadedModel",
        temperature: float,
        max_tokens: int,
        version: int,
        groups: int | None,
    ) -> tuple[list[Episode], dict[str, float]]:
        """Samples for clients until `Pool.collect` ends. Returns its episodes, and the metrics."""
        async with model.chat_model(temperature, max_tokens) as chat_model:
            chat_model.backend = _CrossThreadSampler(chat_model.backend, self.pool)
            self._model = chat_model
            episodes = await run_in(self._loop, self.pool.collect(version, groups))
        return episodes, chat_model.metrics

    def status(self) -> Status:
        async def read() -> Status:
            return self.pool.status()

        return asyncio.run_coroutine_threadsafe(read(), self._loop).result()

    def close(self, summary: dict[str, Any]) -> None:
        """Shuts the server down, and sends `summary` to any client that asked for the stop."""
        self._loop.call_soon_threadsafe(self._outcome.set_result, summary)
        self._http.close()
        self._model = None  # FastAPI caches the routes, which would keep the model in memory.

    def _current_model(self) -> SamplerChatModel:
        assert self._model is not None  # Episodes can begin only after `collect` has set it.
        return self._model


class _CrossThreadSampler:
    """Passes requests from the HTTP thread to the event loop that this object was created in."""

    def __init__(self, sampler: Sampler, pool: Pool) -> None:
        self._sampler, self._pool, self._loop = sampler, pool, asyncio.get_running_loop()

    async def sample(self, request: Request) -> Completion:
        if not self._loop.is_closed():
            drawn = run_in(self._loop, self._sampler.sample(request))
            await asyncio.wait([drawn])
            if not drawn.cancelled():
                if not (fault := drawn.exception()):
                    return drawn.result()
                self._pool.fault = fault
        raise Refused(503, "sampler_gone", "the sampler has stopped")
