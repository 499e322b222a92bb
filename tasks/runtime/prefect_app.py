"""The process of a Prefect server: `python -m tasks.runtime.prefect_app SOCKET`."""

import asyncio
import gc
import os
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any

from tenacity import AsyncRetrying, retry_if_result, stop_after_delay, wait_random_exponential

from components.common.garbage import collector_paused
from components.common.servers import is_healthy
from tasks.runtime.databases import PREFECT_DATABASE, building_database

_LOCKED_SECONDS = 60


class RetryWhenLocked:
    """Repeats a request that Prefect answers with 503, which it does when SQLite is locked.

    Prefect's transactions read before they write. If another one writes in between, SQLite fails
    them at once, whatever its timeout. Prefect's own client then tries again, but its UI does not.
    """

    def __init__(self, app: Any) -> None:
        self._app = app

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        from starlette.requests import Request

        if scope["type"] != "http" or scope["method"] == "GET":
            await self._app(scope, receive, send)
            return
        body = await Request(scope, receive).body()
        retrying = AsyncRetrying(
            retry=retry_if_result(lambda messages: messages[0]["status"] == 503),
            wait=wait_random_exponential(0.02, max=1),
            stop=stop_after_delay(_LOCKED_SECONDS),
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )
        messages: list[Any] = await retrying(self._attempt, scope, body, receive)
        for message in messages:
            await send(message)

    async def _attempt(self, scope: Any, body: bytes, receive: Any) -> list[Any]:
        unread, messages = [{"type": "http.request", "body": body}], []

        async def replay() -> Any:
            return unread.pop() if unread else await receive()

        async def collect(message: Any) -> None:
            messages.append(message)

        try:
            await self._app(dict(scope), replay, collect)
        except Exception:  # Starlette answers first and then raises. Prefect has logged the error.
            if not messages:
                raise
        return messages


def serve(listener: socket.socket, database: Path) -> None:
    with collector_paused():
        import uvicorn
        from prefect.server.api.server import create_app
        from prefect.settings import get_current_settings

        has_ui = get_current_settings().server.ui.enabled
        app = RetryWhenLocked(create_app()) if has_ui else create_app(ephemeral=True)
    gc.freeze()

    class ApiServer(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            """Prefect migrates its database as the app starts."""
            with building_database(database):
                await super().startup(sockets)
                if not self.started:
                    sys.exit(1)
            # FastAPI builds routes as it first passes them. This builds most before the run asks.
            ready = f"http://127.0.0.1:{listener.getsockname()[1]}/api/ready"
            await asyncio.to_thread(is_healthy, ready)
            gc.freeze()

        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            """Slurm and systemd send SIGTERM to a job's every process. The run still needs us."""
            if sig != signal.SIGTERM:
                super().handle_exit(sig, frame)

    config = uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=1)
    with suppress(KeyboardInterrupt):
        ApiServer(config).run([listener])
    os._exit(0)  # All is saved, and the run is waiting.


if __name__ == "__main__":
    serve(
        socket.socket(fileno=int(sys.argv[1])), Path(os.environ["PREFECT_HOME"], PREFECT_DATABASE)
    )
