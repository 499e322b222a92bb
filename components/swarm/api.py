"""Serves OpenAI's API in a thread of its own, to a swarm's clients or to a user's function."""

import asyncio
import socket
import threading
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException

from components.common.errors import RollforgeError
from components.common.settings import explain
from components.io.bad_records import Unreadable
from components.io.json_stream import parse_json
from components.swarm.calls import Answer, Call
from components.swarm.completions import ChatRequest
from components.swarm.responses import ResponsesRequest
from components.swarm.wire import Refused

Model = TypeVar("Model", bound=BaseModel)
Result = TypeVar("Result")
# Tells whether the caller has timed out and left. It never sees the reply, so that is not recorded.
HasLeft = Callable[[], Awaitable[bool]]
Answerer = Callable[[Call, HasLeft], Awaitable[Answer]]

_KINDS = {
    401: "authentication_error",
    429: "rate_limit_error",
    500: "server_error",
    503: "server_error",
}


def openai_app(
    model: str,
    answerer_of: Callable[[str], Answerer],
    max_body_bytes: int,
    may_list: Callable[[Request], bool] = lambda request: False,
) -> FastAPI:
    """`answerer_of` finds an episode by its key, or raises. `may_list` excuses one from a key."""
    app = FastAPI(openapi_url=None, exception_handlers={Refused: _error, HTTPException: _error})

    async def serve(request: Request, kind: type[ChatRequest | ResponsesRequest]) -> Response:
        answerer_of(bearer(request))  # Check the key before reading the body, and again afterwards.
        asked: Any = await read_body(request, kind, max_body_bytes)
        answer = await answerer_of(bearer(request))(asked.call(), request.is_disconnected)
        if asked.stream:
            return Response(asked.events(answer, model), media_type="text/event-stream")
        return JSONResponse(asked.response(answer, model))

    @app.post("/v1/chat/completions")
    async def complete(request: Request) -> Response:
        return await serve(request, ChatRequest)

    @app.post("/v1/responses")
    async def respond(request: Request) -> Response:
        return await serve(request, ResponsesRequest)

    @app.get("/v1/models")
    async def models(request: Request) -> dict[str, Any]:
        if not may_list(request):
            answerer_of(bearer(request))
        entry = {"id": model, "object": "model", "created": 0, "owned_by": "rollforge"}
        return {"object": "list", "data": [entry]}

    return app


def bearer(request: Request) -> str:
    return request.headers.get("authorization", "").partition(" ")[2].strip()


async def read_body(request: Request, kind: type[Model], limit: int) -> Model:
    data = bytearray()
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
        name = next(map(str, error.errors()[0]["loc"]), None)
        text = explain(error)
        text = text if len(text) <= 500 else f"{text[:200]}...{text[-200:]}"
        raise Refused(400, "invalid_request", text, name) from error


async def _error(_request: Request, error: Exception) -> JSONResponse:
    """Errors have the same shape as OpenAI's."""
    if isinstance(error, HTTPException):
        error = Refused(error.status_code, "unknown_route", error.detail)
    assert isinstance(error, Refused)
    kind = _KINDS.get(error.status, "invalid_request_error")
    content = {"message": str(error), "type": kind, "param": error.param, "code": error.code}
    return JSONResponse({"error": content}, error.status)


class HttpThread:
    """It listens as soon as it is made. In its own thread, it answers while the model is busy."""

    def __init__(self, host: str, port: int) -> None:
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self._listener = socket.create_server((host, port), family=family, backlog=2048)
        except OSError as error:
            raise RollforgeError(
                f"cannot listen on {host}, port={port}: {error.strerror}"
            ) from error
        self.url = (
            f"http://{f'[{host}]' if ':' in host else host}:{self._listener.getsockname()[1]}"
        )
        self.loop = asyncio.new_event_loop()

    def start(self, app: FastAPI, **options: Any) -> None:
        """`options` are uvicorn's."""
        config = uvicorn.Config(
            app, log_config=None, lifespan="off", timeout_graceful_shutdown=3, **options
        )
        self._server = uvicorn.Server(config)
        serving = self._server.serve([self._listener])
        self._thread = threading.Thread(
            target=self.loop.run_until_complete, args=[serving], daemon=True
        )
        self._thread.start()

    def close(self) -> None:
        self._server.should_exit = True
        self._thread.join()
        self.loop.close()


def run_in(
    loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, Result]
) -> asyncio.Future[Result]:
    return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, loop))
