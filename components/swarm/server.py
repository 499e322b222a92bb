"""A swarm server: HTTP in a thread of its own, so that it answers while the model works."""

import asyncio
import os
import socket
import threading
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

import uvicorn

from components.common.errors import RollforgeError
from components.swarm.app import is_loopback, make_app
from components.swarm.completions import Voice
from components.swarm.pool import Pool, Refused
from components.swarm.wire import TOKEN_VARIABLE, Status
from components.types import Completion, Episode, Request

if TYPE_CHECKING:
    from components.agents.player import Played, Player

Result = TypeVar("Result")

_SHORTEST_TOKEN = 16


class SwarmServer:
    """It listens from the start. Episodes begin only while `collect` runs."""

    def __init__(self, pool: Pool, host: str, port: int) -> None:
        token = os.environ.get(TOKEN_VARIABLE)
        if not is_loopback(host) and len(token or "") < _SHORTEST_TOKEN:
            raise RollforgeError(
                f"host={host} is beyond loopback, so set {TOKEN_VARIABLE} to a secret of at least "
                f"{_SHORTEST_TOKEN} characters, here and for each client"
            )
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server((host, port), family=family, backlog=2048)
        except OSError as error:
            raise RollforgeError(
                f"cannot listen on {host}, port={port}: {error.strerror}"
            ) from error
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        self.pool = pool
        self._voice: Voice | None = None
        self._loop = asyncio.new_event_loop()
        self._outcome: asyncio.Future[dict[str, Any]] = self._loop.create_future()
        app = make_app(pool, self._current_voice, self._outcome, token)
        # Clients drop an idle connection after five seconds. It is safer if they do so first.
        config = uvicorn.Config(
            app, log_config=None, lifespan="off", timeout_keep_alive=75, timeout_graceful_shutdown=3
        )
        self._http = uvicorn.Server(config)
        serving = self._http.serve([listener])
        self._thread = threading.Thread(
            target=self._loop.run_until_complete, args=[serving], daemon=True
        )
        self._thread.start()

    async def collect(
        self,
        player: "Player",
        temperature: float,
        max_tokens: int,
        version: int,
        groups: int | None,
    ) -> "Played":
        """Sample for clients, on the caller's loop, as long as `Pool.collect` lasts."""
        metrics: dict[str, float] = {}
        home = asyncio.get_running_loop()
        async with player.engine.serve(metrics) as sampler:

            async def sample(request: Request) -> Completion:
                if not home.is_closed():
                    drawn = asyncio.wrap_future(
                        asyncio.run_coroutine_threadsafe(sampler.sample(request), home)
                    )
                    await asyncio.wait([drawn])
                    if not drawn.cancelled():
                        if not (fault := drawn.exception()):
                            return drawn.result()
                        self.pool.fault = fault
                raise Refused(503, "sampler_gone", "the sampler has stopped")

            self._voice = Voice(player.chat, sample, temperature, max_tokens, trains=bool(groups))
            episodes: list[Episode] = await self._there(self.pool.collect(version, groups))
        return episodes, metrics

    def status(self) -> Status:
        async def read() -> Status:
            return self.pool.status()

        return asyncio.run_coroutine_threadsafe(read(), self._loop).result()

    def close(self, summary: dict[str, Any]) -> None:
        """Whoever asked for the stop is given the `summary`."""
        self._loop.call_soon_threadsafe(self._outcome.set_result, summary)
        self._http.should_exit = True
        self._thread.join()
        self._loop.close()
        self._voice = None  # FastAPI's caches keep the routes, and through this the model.

    def _current_voice(self) -> Voice:
        assert self._voice is not None  # No episode can have begun without one.
        return self._voice

    async def _there(self, work: Coroutine[Any, Any, Result]) -> Result:
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))
