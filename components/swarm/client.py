"""The client of a swarm server. It imports only httpx, pydantic and tenacity, and no torch."""

import asyncio
import os
import time
import uuid
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import httpx
from pydantic import ValidationError
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_delay, wait_exponential

from components.common.errors import RollforgeError
from components.common.settings import explain
from components.swarm.wire import TOKEN_VARIABLE, End, Status

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_REQUEST_SECONDS, _HEARTBEAT_SECONDS = 60.0, 0.25
_TRANSIENT = (httpx.TransportError, httpx.HTTPStatusError)


@dataclass(frozen=True)
class Endpoint:
    base_url: str
    api_key: str = field(repr=False)


@dataclass
class _Server:
    """What this process knows of one server, including the episodes that it has open there."""

    token: str | None = None
    episodes: set[str] = field(default_factory=set)
    last_heartbeat: float = 0.0


_servers: dict[str, _Server] = {}  # Threads share these. Each use of a set is one atomic call.
# By URL: the latest episode that this thread or task has begun on each server.
_own: ContextVar[Mapping[str, str]] = ContextVar("own_episodes")


class AsyncSwarmClient:
    """If the server does not answer, each call is retried for up to `retry_seconds`."""

    _http_class: Any = httpx.AsyncClient

    def __init__(self, url: str, token: str | None = None, retry_seconds: float = 300) -> None:
        self._url, self._retry_seconds = url.rstrip("/").removesuffix("/v1"), retry_seconds
        self._server = _servers.setdefault(self._url, _Server())
        self._token = self._server.token = token or os.environ.get(TOKEN_VARIABLE)
        local = httpx.URL(self._url).host in ("127.0.0.1", "localhost", "::1")
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=20)
        self._http = self._http_class(trust_env=not local, limits=limits)  # No proxy for loopback.

    async def begin_episode(self, evaluation: bool = False) -> tuple[str, Endpoint]:
        """Waits while the server updates. An `evaluation` episode is never trained on."""
        body = {"request_id": uuid.uuid4().hex, "evaluation": evaluation, "urgent": False}
        while "episode_id" not in (reply := await self._call("/episodes", body)):
            if reply["state"] == "draining":
                body["urgent"] = await self._keep_own_alive()
            else:
                await self._keep_all_alive()
        _own.set({**_own.get({}), self._url: reply["episode_id"]})
        self._server.episodes.add(reply["episode_id"])
        return reply["episode_id"], Endpoint(f"{self._url}/v1", reply["api_key"])

    async def end_episode(
        self,
        task_id: str | int,
        episode_id: str,
        reward: float | None = None,
        call_rewards: Sequence[float] | Mapping[str, float] | None = None,
        states: Sequence[str | None] | Mapping[str, str] | None = None,
    ) -> bool:
        """Returns whether the episode will be trained on. A repeated call gives the same answer."""
        given = {"reward": reward, "call_rewards": call_rewards, "states": states}
        try:
            body = End.model_validate(given | {"episode_id": episode_id, "task_id": task_id})
        except ValidationError as error:
            raise RollforgeError(f"end_episode: {explain(error)}") from error
        reply = await self._call("/episodes/end", body.model_dump())
        self._server.episodes.discard(episode_id)
        return bool(reply["accepted"])

    async def abort_episode(self, episode_id: str) -> None:
        self._server.episodes.discard(episode_id)
        await self._call("/episodes/abort", {"episode_id": episode_id})

    async def heartbeat(self, episode_id: str) -> bool:
        """Keeps an episode from expiring. Returns False if it is no longer open."""
        return not (await self._call("/episodes/heartbeat", {"episode_ids": [episode_id]}))["gone"]

    async def status(self) -> Status:
        return Status(**await self._call("/status"))

    async def stop(self) -> dict[str, Any]:
        """Waits while the model is exported and validated, and returns the run's summary."""
        return await self._call("/stop", {}, seconds=None)

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _keep_all_alive(self) -> None:
        """While this server is busy, the process's episodes on other servers must not expire."""
        for url, server in list(_servers.items()):
            due = time.monotonic() - server.last_heartbeat > _HEARTBEAT_SECONDS
            if due and url != self._url and (episodes := list(server.episodes)):
                server.last_heartbeat = time.monotonic()
                await self._send_heartbeat(url, episodes)

    async def _keep_own_alive(self) -> bool:
        """Returns True if another server's batch is waiting for this caller's episode.

        Other callers' episodes are left to expire. Otherwise two batches that each wait for an
        abandoned episode would keep both alive for ever.
        """
        states = [
            await self._send_heartbeat(url, [episode])
            for url, episode in _own.get({}).items()
            if url != self._url and episode in _servers[url].episodes
        ]
        return "draining" in states

    async def _send_heartbeat(self, url: str, episodes: list[str]) -> str | None:
        """Returns that server's state, or None unless all the episodes are still open."""
        server, body = _servers[url], {"episode_ids": episodes}
        try:
            response = await self._request(f"{url}/episodes/heartbeat", server.token, body, 5.0)
            content = response.raise_for_status().json()
        except _TRANSIENT:
            return None
        server.episodes.difference_update(content["gone"])
        return None if content["gone"] else content["state"]

    async def _call(
        self, path: str, body: Any = None, seconds: float | None = _REQUEST_SECONDS
    ) -> dict[str, Any]:
        """Every route is safe to call twice, so retries can even outlast a server's restart."""

        async def pause(seconds: float) -> None:
            await self._keep_all_alive()
            await self._sleep(seconds)

        retrying = AsyncRetrying(
            sleep=pause,
            retry=retry_if_exception_type(_TRANSIENT),
            stop=stop_after_delay(self._retry_seconds),
            wait=wait_exponential(multiplier=0.1, max=1),
            reraise=True,
        )
        try:
            url = self._url + path
            return _content(await retrying(self._request, url, self._token, body, seconds))
        except _TRANSIENT as error:
            waited = f"no answer in {self._retry_seconds:g} s"
            raise RollforgeError(f"{self._url}: {waited}: {error}") from error

    async def _request(
        self, url: str, token: str | None, body: Any, seconds: float | None
    ) -> httpx.Response:
        """Sends a POST if there is a body, and otherwise a GET. Raises if a retry may help."""
        request = self._http.build_request(
            "GET" if body is None else "POST",
            url,
            json=body,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=httpx.Timeout(seconds, connect=10),
        )
        if (response := await self._send(request)).status_code in (429, 502, 503, 504):
            cause = f"HTTP {response.status_code}"
            raise httpx.HTTPStatusError(cause, request=request, response=response)
        return response

    async def _send(self, request: httpx.Request) -> httpx.Response:
        return await self._http.send(request)

    async def _sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


def _content(response: httpx.Response) -> dict[str, Any]:
    try:
        content = dict(response.json())
        if response.is_success:
            return content
        cause = content["error"]["message"]
    except (ValueError, TypeError, KeyError):
        cause = "this is not a swarm server's answer"
    raise RollforgeError(f"{response.url}: HTTP {response.status_code}: {cause}")


class _BlockingClient(AsyncSwarmClient):
    """Its I/O blocks, so its coroutines never suspend and can run without an event loop."""

    _http_class = httpx.Client

    async def close(self) -> None:
        self._http.close()

    async def _send(self, request: httpx.Request) -> httpx.Response:
        return self._http.send(request)

    async def _sleep(self, seconds: float) -> None:
        time.sleep(seconds)


def _sync(
    method: Callable[Concatenate[_BlockingClient, Arguments], Coroutine[Any, Any, Result]],
) -> Callable[Concatenate["SwarmClient", Arguments], Result]:
    @wraps(method)
    def call(self: "SwarmClient", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            method(self._client, *args, **kwargs).send(None)
        except StopIteration as finished:
            return finished.value
        raise AssertionError(f"{method.__name__} suspended")

    return call


class SwarmClient:
    """The same methods as `AsyncSwarmClient`, without `await`. Threads may share one client."""

    def __init__(self, url: str, token: str | None = None, retry_seconds: float = 300) -> None:
        self._client = _BlockingClient(url, token, retry_seconds)

    begin_episode = _sync(_BlockingClient.begin_episode)
    end_episode = _sync(_BlockingClient.end_episode)
    abort_episode = _sync(_BlockingClient.abort_episode)
    heartbeat = _sync(_BlockingClient.heartbeat)
    status = _sync(_BlockingClient.status)
    stop = _sync(_BlockingClient.stop)
    close = _sync(_BlockingClient.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
