"""The HTTP routes of a swarm server. Errors have the same shape as OpenAI's."""

import asyncio
import ipaddress
import secrets
import time
from collections.abc import Callable
from typing import Any, TypeVar

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException

from components.common.settings import explain
from components.io.bad_records import Unreadable
from components.io.json_stream import parse_json
from components.sampling.chat_models import SamplerChatModel
from components.swarm.completions import ChatRequest, answer
from components.swarm.pool import Pool, Refused
from components.swarm.wire import TOKEN_VARIABLE, Abort, Begin, End, Heartbeat, Status

Model = TypeVar("Model", bound=BaseModel)

_KINDS = {
    401: "authentication_error",
    429: "rate_limit_error",
    500: "server_error",
    503: "server_error",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def make_app(
    pool: Pool,
    current_model: Callable[[], SamplerChatModel],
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
        if not token and _bearer(request).startswith("sk-"):
            raise Refused(401, "invalid_token", "an episode's key opens only /v1")

    app = FastAPI(openapi_url=None, exception_handlers={Refused: _error, HTTPException: _error})
    control = APIRouter(dependencies=[Depends(guard)])

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @control.post("/episodes")
    async def begin(request: Request) -> dict[str, Any]:
        if episode := await pool.begin(await _body(request, Begin, pool)):
            return {"episode_id": episode.id, "api_key": episode.key}
        return {"state": pool.state}

    @control.post("/episodes/end")
    async def end(request: Request) -> dict[str, bool]:
        return {"accepted": pool.end(await _body(request, End, pool))}

    @control.post("/episodes/abort")
    async def abort(request: Request) -> dict[str, Any]:
        pool.abort((await _body(request, Abort, pool)).episode_id)
        return {}

    @control.post("/episodes/heartbeat")
    async def heartbeat(request: Request) -> dict[str, Any]:
        gone = pool.heartbeat((await _body(request, Heartbeat, pool)).episode_ids)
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

    @app.get("/v1/models")
    async def models(request: Request) -> dict[str, Any]:
        if not (token and _has_token(token, request)):
            pool.episode_of(_bearer(request))
        model = {"id": pool.model, "object": "model", "created": 0, "owned_by": "rollforge"}
        return {"object": "list", "data": [model]}

    @app.post("/v1/chat/completions")
    async def complete(request: Request) -> Response:
        key = _bearer(request)
        pool.episode_of(key)  # Check the key before reading the body, and again afterwards.
        asked, episode = await _body(request, ChatRequest, pool), pool.episode_of(key)
        if len(episode.turns) + episode.busy >= pool.settings.max_calls:
            raise Refused(400, "too_many_calls", "this episode has made swarm.max_calls calls")
        episode.busy += 1
        try:
            reply = await answer(current_model(), asked, episode, pool.state != "serving")
        finally:
            episode.busy, episode.touched = episode.busy - 1, time.monotonic()
        # If the caller timed out and left, it never saw this reply, so the reply is not recorded.
        if not await request.is_disconnected():
            reply.record(pool.episode_of(key))
        if asked.stream:
            return Response(reply.events(pool.model, asked), media_type="text/event-stream")
        return JSONResponse(reply.response(pool.model))

    app.include_router(control)
    return app


def _bearer(request: Request) -> str:
    return request.headers.get("authorization", "").partition(" ")[2].strip()


def _has_token(token: str, request: Request) -> bool:
    return secrets.compare_digest(_bearer(request).encode(), token.encode())


async def _body(request: Request, kind: type[Model], pool: Pool) -> Model:
    limit, data = pool.settings.max_body_bytes, bytearray()
    too_large = Refused(413, "body_too_large", f"the body is over {limit:,} bytes")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    async for chunk in request.stream():
        data += chunk
        if len(data) > limit:
            raise too_large
    try:
        return kind.model_validate(parse_json(data.decode(errors="replace")))
    except Unreadable as fault:
        raise Refused(400, "invalid_request", f"the body: {fault}") from fault
    except ValidationError as error:
        raise Refused(400, "invalid_request", explain(error)[-500:]) from error


async def _error(_request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        error = Refused(error.status_code, "unknown_route", error.detail)
    assert isinstance(error, Refused)
    kind = _KINDS.get(error.status, "invalid_request_error")
    content = {"message": str(error), "type": kind, "param": None, "code": error.code}
    return JSONResponse({"error": content}, error.status)
