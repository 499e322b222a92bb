"""Starts one function in the sandbox, answers its tool calls, and stops it."""

import json
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from components.common.errors import RollforgeError
from components.common.interrupt import Interrupted
from components.common.settings import explain
from components.io.bad_records import Unreadable
from components.io.json_stream import parse_json
from components.sandbox import bubblewrap, guest
from components.sandbox.folder import Folder
from components.sandbox.limits import Limits, Watchdog

Tools = Mapping[str, Callable[..., Any]]

_GUEST = Path(guest.__file__).read_text("utf-8")
_MESSAGE_BYTES = 2_000_000
_CHUNK = 65_536
_START_SECONDS = 60


@dataclass
class SandboxResult:
    output: str = ""  # This is what the code printed.
    value: Any = None  # This is the return value, after a round trip through JSON.
    error: str | None = None
    calls: list[str] = field(default_factory=list)  # These tools were called successfully.


@dataclass(frozen=True)
class Sandbox:
    folder: Folder
    limits: Limits
    isolated: bool = True  # If False, the limits apply but bubblewrap is not used.

    def run(
        self,
        code: str,
        entry: str,
        arguments: Sequence[Any] = (),
        tools: Tools | None = None,
        writable: bool = False,
        seconds: float = float("inf"),
        imports: bool = True,
    ) -> SandboxResult:
        """Calls the function `entry` that `code` defines. Its failures are returned, not raised.

        With `imports`, the code can import modules from the folder.
        """
        helpers = bubblewrap.HELPERS if self.isolated else 0
        prefix = bubblewrap.command(self.folder.path, writable) if self.isolated else []
        job: dict[str, Any] = {
            "code": code,
            "entry": entry,
            "arguments": arguments,
            "imports": imports,
        }
        job |= {"tools": list(tools or ()), "limits": self.limits.rlimits(helpers)}
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                process = subprocess.Popen(
                    [*prefix, *bubblewrap.PYTHON, "-c", _GUEST, str(theirs.fileno())],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    pass_fds=[theirs.fileno()],
                    cwd="/" if self.isolated else self.folder.path,
                    env={"PATH": "/usr/bin:/bin"},
                    start_new_session=True,
                )
            with process:
                call = _Call(process, ours, tools or {}, self.limits, seconds)
                watchdog = Watchdog(process.pid, helpers, self.folder.path, self.limits, call.stop)
                watchdog.start()
                try:
                    call.serve(job)
                finally:
                    watchdog.done.set()
                    call.kill()
                    watchdog.join()
                return call.result()


class _Call:
    def __init__(
        self,
        process: "subprocess.Popen[bytes]",
        channel: socket.socket,
        tools: Tools,
        limits: Limits,
        seconds: float,
    ) -> None:
        assert process.stdout
        self._pid, self._pipe = process.pid, process.stdout.fileno()
        self._channel, self._tools, self._limits = channel, tools, limits
        self._seconds = min(seconds, limits.seconds)
        self._ran, self._output, self._pending = SandboxResult(), b"", b""
        self._asked, self._ended = 0, False

    def serve(self, job: dict[str, Any]) -> None:
        """Sends the code only once the guest is running, because an earlier kill could miss it."""
        if not (wait([self._channel], _START_SECONDS) and self._channel.recv(1)):
            self.stop("its process did not start")
            return
        self._deadline = time.monotonic() + self._seconds
        self._send(job)
        sources: list[Any] = [self._pipe, self._channel]
        while not self._ended:
            if (left := self._deadline - time.monotonic()) <= 0:
                self.stop(f"it ran for more than {self._seconds:.3g} seconds")
                return
            ready = wait(sources, left)
            if self._pipe in ready and not self._read_output():
                sources.remove(self._pipe)
            if self._channel in ready:
                self._receive()

    def stop(self, cause: str) -> None:
        """Kills the guest and records the first cause. The watchdog's thread also calls this."""
        self._ran.error, self._ended = self._ran.error or f"Stopped: {cause}.", True
        self.kill()

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._pid, signal.SIGKILL)

    def result(self) -> SandboxResult:
        """Reads the remaining output. The pipe closes when the guest's last process has exited."""
        while wait([self._pipe], 1) and self._read_output():
            continue
        self._ran.output = self._output[: self._limits.output_bytes].decode(errors="replace")
        return self._ran

    def _read_output(self) -> bool:
        self._output += (data := os.read(self._pipe, _CHUNK))
        if len(self._output) > self._limits.output_bytes:
            self.stop(f"it printed more than {self._limits.output_bytes} bytes")
            return False
        return bool(data)

    def _receive(self) -> None:
        data = b""
        with suppress(OSError):
            data = self._channel.recv(_CHUNK)
        *lines, self._pending = (self._pending + data).split(b"\n")
        for line in lines:
            if not self._ended and time.monotonic() < self._deadline:
                self._handle(line.decode(errors="replace"))
        if len(self._pending) > _MESSAGE_BYTES:
            self.stop(f"it passed on a value of more than {_MESSAGE_BYTES} bytes")
        elif not (data or self._ended):
            self.stop("its process ended before it returned")

    def _handle(self, line: str) -> None:
        try:
            message = parse_json(line)
        except Unreadable:
            message = None
        match message:
            case {"tool": str(name), "arguments": list(arguments), "keywords": dict(keywords)}:
                if (asked := self._asked + 1) > self._limits.tool_calls:
                    self.stop(f"it made more than {self._asked} tool calls")
                else:
                    self._asked = asked
                    self._send(self._answer(name, arguments, keywords))
            case {"error": str(error)}:
                self._ran.error, self._ended = self._ran.error or error or "Error", True
            case {"value": value}:
                self._ran.value, self._ended = value, True
            case _:
                self.stop("it passed on a value that is not JSON")

    def _answer(self, name: str, arguments: list[Any], keywords: dict[str, Any]) -> dict[str, Any]:
        try:
            value = self._tools[name](*arguments, **keywords)
        except (RollforgeError, Interrupted):
            raise
        except ValidationError as error:
            return {"error": f"{name}: argument {explain(error)}"}
        except Exception as error:  # Bad arguments from the model must not end the run.
            return {"error": f"{name}: {error}"}
        self._ran.calls.append(name)
        return {"value": value}

    def _send(self, message: dict[str, Any]) -> None:
        self._channel.settimeout(max(self._deadline - time.monotonic(), 0.01))
        with suppress(OSError):  # `serve` notices if the guest has exited or timed out.
            self._channel.sendall(json.dumps(message).encode() + b"\n")
