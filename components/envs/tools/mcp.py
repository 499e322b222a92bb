"""The tools of an MCP server, which is reached at a URL or started from a command line."""

import asyncio
import json
import os
import shlex
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import IO, Any

from components.common.errors import RollforgeError
from components.common.messages import ToolSchema
from components.common.processes import stdio_program
from components.common.threads import on_user_loop
from components.envs.libraries import blamed_on, require
from components.envs.tools.toolbox import CallFailed, drop_titles

_STARTING_SECONDS = 120
_SCRIPTS = (".py", ".js", ".mjs", ".ts", ".sh")


class McpServer:
    """Episodes that run together share one connection. The last of them to end closes it."""

    def __init__(self, address: str) -> None:
        self.address, self.setting = address, f"env.mcp={address}"
        is_url = address.startswith(("http://", "https://"))
        with blamed_on(self.setting):
            self.command = [] if is_url else list(map(os.path.expanduser, shlex.split(address)))
        self._connection: Connection | None = None
        self._episodes = 0

    def check_ready(self) -> None:
        _mcp()
        if self.command and not shutil.which(self.command[0]):
            raise RollforgeError(f"{self.setting}: there is no program called {self.command[0]}")

    def scripts(self) -> list[Path]:
        """The source files that the command names, so that editing one changes cache keys."""
        return [
            path for path in map(Path, self.command) if path.suffix in _SCRIPTS and path.is_file()
        ]

    @asynccontextmanager
    async def connected(self) -> AsyncIterator["Connection"]:
        self._connection = connection = self._connection or Connection(self)
        self._episodes += 1
        try:
            await on_user_loop(connection.open())
            yield connection
        finally:
            self._episodes -= 1
            if not self._episodes:
                self._connection = None
                await asyncio.shield(on_user_loop(connection.close()))


class Connection:
    """It lives on the users' event loop, where stopping a run cannot cut its shutdown short."""

    def __init__(self, server: McpServer) -> None:
        server.check_ready()
        self._server = server
        self._holder: asyncio.Task[None] | None = None
        self._settled, self._closing = asyncio.Event(), asyncio.Event()
        self._failure: str | None = None
        self.schemas: list[ToolSchema] = []

    async def open(self) -> None:
        self._holder = self._holder or asyncio.create_task(self._hold())
        await self._settled.wait()
        if self._failure:
            raise ConnectionError(f"{self._server.setting}: {self._failure}")

    async def close(self) -> None:
        self._closing.set()
        if self._holder:
            if not self._settled.is_set():
                self._holder.cancel()
            await asyncio.wait([self._holder])

    async def call(self, name: str, seconds: float, arguments: dict[str, Any]) -> str:
        """A lost server is no fault of the model's, so that raises and sets the episode aside."""
        try:
            async with asyncio.timeout(seconds):
                result = await on_user_loop(self._client.call_tool(name, arguments))
        except TimeoutError:
            raise CallFailed(f"no result after {seconds:g} seconds") from None
        except _mcp().MCPError as error:
            if error.code == _mcp("mcp.types").CONNECTION_CLOSED:
                raise ConnectionError(f"{self._server.setting}: the server was lost") from error
            raise CallFailed(str(error)) from error
        if result.is_error:
            raise CallFailed(_text(result))
        return _text(result)

    async def _hold(self) -> None:
        """The library's client must be entered and left by one task."""
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            try:
                async with (
                    asyncio.timeout(_STARTING_SECONDS) as deadline,
                    _mcp().Client(self._transport(log)) as self._client,
                ):
                    self.schemas = await _list_tools(self._client)
                    deadline.reschedule(None)
                    self._settled.set()
                    await self._closing.wait()
            except Exception as error:
                log.seek(0)
                printed = log.read().strip().splitlines()[-1:]
                self._failure = ". It printed: ".join([_cause(error), *printed])
            finally:
                self._settled.set()

    def _transport(self, log: IO[str]) -> Any:
        if not self._server.command:
            return self._server.address
        program, *arguments = stdio_program(self._server.command)
        start = _mcp().StdioServerParameters(command=program, args=arguments, env=dict(os.environ))
        return _mcp().stdio_client(start, errlog=log)


async def _list_tools(client: Any) -> list[ToolSchema]:
    """They are sorted, so that a prompt does not depend on the server's order."""
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    if not tools:
        raise ValueError("it lists no tools")
    return [_schema(tool) for tool in sorted(tools, key=lambda tool: tool.name)]


def _schema(tool: Any) -> ToolSchema:
    parameters = {"properties": {}} | tool.input_schema
    drop_titles(parameters)
    about = {"name": tool.name, "description": tool.description or "", "parameters": parameters}
    return {"type": "function", "function": about}


def _text(result: Any) -> str:
    if not result.content and result.structured_content is not None:
        return json.dumps(result.structured_content, ensure_ascii=False)
    parts = (getattr(part, "resource", part) for part in result.content)
    texts = (getattr(part, "text", "(a part that is not text)") for part in parts)
    return "\n".join(texts)


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"the server was not ready within {_STARTING_SECONDS} seconds"
    return f"the server gave no tools: {type(error).__name__}: {error}"


def _mcp(module: str = "mcp") -> Any:
    return require(module, "mcp", "env.mcp")
