"""The HTTP routes of a swarm server: OpenAI's API, and the routes that control episodes."""

import asyncio
import ipaddress
import secrets
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request

from components.common.seeds import derive_seed
from components.swarm.api import HasLeft, bearer, openai_app, read_body
from components.swarm.calls import Answer, Call, answer
from components.swarm.pool import OpenEpisode, Pool
from components.swarm.wire import TOKEN_VARIABLE, Abort, Begin, End, Heartbeat, Refused, Status
from components.types import ChatModel


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def make_app(
    pool: Pool,
    current_model: Callable[[], ChatModel],
    outcome: "asyncio.Future[dict[str, Any]]",
    token: str | None,
) -> FastAPI:
    """Builds the app. The future `outcome` receives the run's summary when the run ends."""

    async def guard(request: Request) -> None:
        if token and not _has_token(token, request):
            raise Refused(401, "invalid_token", f"this route needs the server's {TOKEN_VARIABLE}")
        # Any web page can make a browser send requests to loopback, so those are refused.
        foreign = "origin" in request.headers or not is_loopback(request.url.hostname or "")
        if not token and foreign:
            raise Refused(403, "not_local", f"this request needs a server with a {TOKEN_VARIABLE}")
        if not token and bearer(request).startswith("sk-"):
            raise Refused(401, "invalid_token", "an episode's key opens only /v1")

    async def answer_in(episode: OpenEpisode, call: Call, has_left: HasLeft) -> Answer:
        if len(episode.answers) + episode.busy >= pool.settings.max_calls:
            raise Refused(400, "too_many_calls", "this episode has made swarm.max_calls calls")
        model, seed = current_model().for_attempt(derive_seed(episode.id)), secrets.randbits(63)
        if episode.evaluation or pool.state == "serving":
            if call.temperature is not None:  # Dividing by a tiny temperature would overflow.
                model.temperature = call.temperature if call.temperature >= 1e-3 else 0.0
            seed = seed if call.seed is None else derive_seed(call.seed, call.content_seed())
        episode.busy += 1
        try:
            found = await answer(model, call, episode.answers, seed)
        finally:
            episode.busy, episode.touched = episode.busy - 1, time.monotonic()
        if not await has_left():
            pool.episode_of(episode.key).answers.append(found)
        return found

    limit = pool.settings.max_body_bytes
    app = openai_app(
        pool.model,
        lambda key: partial(answer_in, pool.episode_of(key)),
        limit,
        may_list=lambda request: bool(token and _has_token(token, request)),
    )
    control = APIRouter(dependencies=[Depends(guard)])

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @control.post("/episodes")
    async def begin(request: Request) -> dict[str, Any]:
        if episode := await pool.begin(await read_body(request, Begin, limit)):
            return {"episode_id": episode.id, "api_key": episode.key}
        return {"state": pool.state}

    @control.post("/episodes/end")
    async def end(request: Request) -> dict[str, bool]:
        return {"accepted": pool.end(await read_body(request, End, limit))}

    @control.post("/episodes/abort")
    async def abort(request: Request) -> dict[str, Any]:
        pool.abort((await read_body(request, Abort, limit)).episode_id)
        return {}

    @control.post("/episodes/heartbeat")
    async def heartbeat(request: Request) -> dict[str, Any]:
        gone = pool.heartbeat((await read_body(request, Heartbeat, limit)).episode_ids)
        return {"gone": gone, "state": pool.state}

    @control.get("/status")
    async def status() -> Status:
        return pool.status()

    @control.post("/stop")
    async def stop() -> dict[str, Any]:
        pool.stopping = True
        summary = await asyncio.shield(outcome)
        if "seconds" not in summary:  # Only a finished run's summary has this field.
            raise Refused(500, "run_unfinished", summary["stop_reason"] or "the run failed")
        return summary

    app.include_router(control)
    return app


def _has_token(token: str, request: Request) -> bool:
    return secrets.compare_digest(bearer(request).encode(), token.encode())
