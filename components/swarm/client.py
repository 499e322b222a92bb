"""The client of a swarm server. It needs httpx and pydantic, and nothing else of size."""

import asyncio
import os
import threading
import time
import uuid
from collections.abc import Generator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

import httpx
from pydantic import ValidationError

from components.common.errors import RollforgeError
from components.common.settings import explain
from components.swarm.wire import TOKEN_VARIABLE, End, Status

Result = TypeVar("Result")
# The logic is written once, as generators. Each yields a request and is sent its response or its
# error, or yields seconds to wait. The two clients differ only in how they do those.
Steps = Generator[httpx.Request | float, Any, Result]

_REQUEST_SECONDS, _BEAT_SECONDS = 60.0, 0.25


@dataclass(frozen=True)
class Endpoint:
    base_url: str
    api_key: str = field(repr=False)


@dataclass
class _Held:
    """The episodes that this process has open on one server."""

    token: str | None
    episodes: set[str] = field(default_factory=set)
    beaten: float = 0.0


_held: dict[str, _Held] = {}
_lock = threading.Lock()
# (URL, id) of the latest episode that this thread or task has begun on each server.
_own: ContextVar[tuple[tuple[str, str], ...]] = ContextVar("own_episodes", default=())


class _Protocol:
    def __init__(self, url: str, token: str | None, retry_seconds: float) -> None:
        self.url = url.rstrip("/").removesuffix("/v1")
        self._token, self._retry_seconds = token or os.environ.get(TOKEN_VARIABLE), retry_seconds
        self._held = _held.setdefault(self.url, _Held(self._token))
        self._held.token = self._token
        host = httpx.URL(self.url).host
        self.http_options: dict[str, Any] = {
            "trust_env": host not in ("127.0.0.1", "localhost", "::1"),  # No proxy for those.
            "limits": httpx.Limits(max_connections=None, max_keepalive_connections=20),
        }

    def begin(self, evaluation: bool) -> Steps[tuple[str, Endpoint]]:
        body = {"request_id": uuid.uuid4().hex, "evaluation": evaluation, "urgent": False}
        while "episode_id" not in (reply := (yield from self._ask("POST", "/episodes", body))):
            if reply["state"] == "draining":
                body["urgent"] = yield from self._keep_own_alive()
            else:
                yield from self._keep_all_alive()
        others = (entry for entry in _own.get() if entry[0] != self.url)
        _own.set((*others, (self.url, reply["episode_id"])))
        with _lock:
            self._held.episodes.add(reply["episode_id"])
        return reply["episode_id"], Endpoint(f"{self.url}/v1", reply["api_key"])

    def end(self, episode_id: str, **given: Any) -> Steps[bool]:
        try:
            body = End(episode_id=episode_id, **given).model_dump()
        except ValidationError as error:
            raise RollforgeError(f"end_episode: {explain(error)}") from error
        reply = yield from self._ask("POST", "/episodes/end", body)
        self._forget(episode_id)
        return bool(reply["accepted"])

    def abort(self, episode_id: str) -> Steps[None]:
        self._forget(episode_id)
        yield from self._ask("POST", "/episodes/abort", {"episode_id": episode_id})

    def heartbeat(self, episode_id: str) -> Steps[bool]:
        reply = yield from self._ask("POST", "/episodes/heartbeat", {"episode_ids": [episode_id]})
        return not reply["gone"]

    def status(self) -> Steps[Status]:
        return Status(**(yield from self._ask("GET", "/status")))

    def stop(self) -> Steps[dict[str, Any]]:
        return (yield from self._ask("POST", "/stop", {}, seconds=None))

    def _forget(self, episode_id: str) -> None:
        with _lock:
            self._held.episodes.discard(episode_id)

    def _keep_all_alive(self) -> Steps[None]:
        """While this server updates, the process's episodes on the others must not expire."""
        for url, held in list(_held.items()):
            with _lock:
                due = url != self.url and time.monotonic() - held.beaten > _BEAT_SECONDS
                episodes = list(held.episodes) if due else []
                held.beaten = time.monotonic() if due else held.beaten
            if episodes:
                yield from _beat(url, episodes)

    def _keep_own_alive(self) -> Steps[bool]:
        """True if another server's batch is waiting for this very caller.

        Only its own: two batches that each wait for an abandoned episode would keep both alive.
        """
        states = []
        for url, episode in _own.get():
            if url != self.url and episode in _held[url].episodes:
                states.append((yield from _beat(url, [episode])))
        return "draining" in states

    def _ask(
        self, method: str, path: str, body: Any = None, seconds: float | None = _REQUEST_SECONDS
    ) -> Steps[dict[str, Any]]:
        """Every route may be asked twice, so whatever may pass is retried, a restart included."""
        deadline, pause = time.monotonic() + self._retry_seconds, 0.05
        while True:
            reply = yield _request(method, self.url + path, self._token, body, seconds)
            if isinstance(reply, httpx.Response) and reply.status_code not in (429, 502, 503, 504):
                return _content(reply)
            if time.monotonic() >= deadline:
                cause = f"HTTP {reply.status_code}" if isinstance(reply, httpx.Response) else reply
                raise RollforgeError(f"{self.url}: no answer in {self._retry_seconds:g} s: {cause}")
            yield from self._keep_all_alive()
            yield (pause := min(2 * pause, 1.0))


def _beat(url: str, episodes: list[str]) -> Steps[str | None]:
    """The server's state, if all of them are still open."""
    held = _held[url]
    reply = yield _request(
        "POST", f"{url}/episodes/heartbeat", held.token, {"episode_ids": episodes}, 5.0
    )
    if not (isinstance(reply, httpx.Response) and reply.is_success):
        return None
    content = reply.json()
    with _lock:
        held.episodes.difference_update(content["gone"])
    return None if content["gone"] else content["state"]


def _request(
    method: str, url: str, token: str | None, body: Any, seconds: float | None
) -> httpx.Request:
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    timeout = httpx.Timeout(seconds, connect=10).as_dict()
    return httpx.Request(method, url, json=body, headers=headers, extensions={"timeout": timeout})


def _content(response: httpx.Response) -> dict[str, Any]:
    try:
        content = dict(response.json())
        if response.is_success:
            return content
        cause = content["error"]["message"]
    except (ValueError, TypeError, KeyError):
        cause = "this is not a swarm server's answer"
    raise RollforgeError(f"{response.url}: HTTP {response.status_code}: {cause}")


class SwarmClient:
    """Threads may share one. A server that is away is retried for `retry_seconds`."""

    def __init__(self, url: str, token: str | None = None, retry_seconds: float = 300) -> None:
        self._protocol = _Protocol(url, token, retry_seconds)
        self._http = httpx.Client(**self._protocol.http_options)

    def begin_episode(self, evaluation: bool = False) -> tuple[str, Endpoint]:
        """Waits while the server updates. An `evaluation` episode is never trained on."""
        return self._run(self._protocol.begin(evaluation))

    def end_episode(
        self,
        task_id: str | int,
        episode_id: str,
        reward: float | None = None,
        call_rewards: Sequence[float] | Mapping[str, float] | None = None,
        states: Sequence[str | None] | Mapping[str, str] | None = None,
    ) -> bool:
        """Whether it will be trained on. Ending it again changes nothing, and says the same."""
        given = {"reward": reward, "call_rewards": call_rewards, "states": states}
        return self._run(self._protocol.end(episode_id, task_id=task_id, **given))

    def abort_episode(self, episode_id: str) -> None:
        self._run(self._protocol.abort(episode_id))

    def heartbeat(self, episode_id: str) -> bool:
        """Keeps an episode from expiring. False if it is no longer open."""
        return self._run(self._protocol.heartbeat(episode_id))

    def status(self) -> Status:
        return self._run(self._protocol.status())

    def stop(self) -> dict[str, Any]:
        """Waits while the model is exported and validated, and gives the run's summary."""
        return self._run(self._protocol.stop())

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, steps: Steps[Result]) -> Result:
        reply: Any = None
        while True:
            try:
                step = steps.send(reply)
            except StopIteration as done:
                return done.value
            try:
                reply = time.sleep(step) if isinstance(step, float) else self._http.send(step)  # type: ignore[func-returns-value]
            except httpx.TransportError as error:
                reply = error


class AsyncSwarmClient:
    """`SwarmClient`, with every method awaited."""

    def __init__(self, url: str, token: str | None = None, retry_seconds: float = 300) -> None:
        self._protocol = _Protocol(url, token, retry_seconds)
        self._http = httpx.AsyncClient(**self._protocol.http_options)

    async def begin_episode(self, evaluation: bool = False) -> tuple[str, Endpoint]:
        return await self._run(self._protocol.begin(evaluation))

    async def end_episode(
        self,
        task_id: str | int,
        episode_id: str,
        reward: float | None = None,
        call_rewards: Sequence[float] | Mapping[str, float] | None = None,
        states: Sequence[str | None] | Mapping[str, str] | None = None,
    ) -> bool:
        given = {"reward": reward, "call_rewards": call_rewards, "states": states}
        return await self._run(self._protocol.end(episode_id, task_id=task_id, **given))

    async def abort_episode(self, episode_id: str) -> None:
        await self._run(self._protocol.abort(episode_id))

    async def heartbeat(self, episode_id: str) -> bool:
        return await self._run(self._protocol.heartbeat(episode_id))

    async def status(self) -> Status:
        return await self._run(self._protocol.status())

    async def stop(self) -> dict[str, Any]:
        return await self._run(self._protocol.stop())

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _run(self, steps: Steps[Result]) -> Result:
        reply: Any = None
        while True:
            try:
                step = steps.send(reply)
            except StopIteration as done:
                return done.value
            try:
                reply = await (
                    asyncio.sleep(step) if isinstance(step, float) else self._http.send(step)
                )
            except httpx.TransportError as error:
                reply = error
