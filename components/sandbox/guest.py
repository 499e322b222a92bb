"""Runs one function inside the sandbox, and forwards its tool calls to the host.

The host trusts nothing that this process says. This file is run with `python -c`, without site
packages.
"""

import json
import os
import resource
import socket
import sys
import traceback
from collections.abc import Callable
from typing import Any


class ToolError(Exception):
    pass


def main() -> None:
    channel = socket.socket(fileno=int(sys.argv[1])).makefile("rwb")
    channel.write(b"\n")
    channel.flush()
    job = json.loads(channel.readline())
    for name, limit in job["limits"].items():
        hard = resource.getrlimit(getattr(resource, name))[1]
        limit = limit if hard == resource.RLIM_INFINITY else min(limit, hard)
        resource.setrlimit(getattr(resource, name), (limit, limit))

    def send(message: dict[str, Any]) -> None:
        channel.write(json.dumps(message, default=repr).encode() + b"\n")
        channel.flush()

    def tool(name: str) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            send({"tool": name, "arguments": arguments, "keywords": keywords})
            reply = json.loads(channel.readline())
            if "error" in reply:
                raise ToolError(reply["error"])
            return reply["value"]

        return call

    if job["imports"]:  # The folder goes last, so it cannot shadow the standard library.
        sys.path.append(os.getcwd())  # noqa: PTH109
    scope: dict[str, Any] = {name: tool(name) for name in job["tools"]}
    scope |= {"ToolError": ToolError, "__name__": "block"}
    try:
        exec(compile(job["code"], "<block>", "exec"), scope)
        send({"value": scope[job["entry"]](*job["arguments"])})
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == "<block>"]
        place = f"line {lines[-1]}: " if lines else ""
        send({"error": f"{place}{type(error).__name__}: {error}"[:2000]})


if __name__ == "__main__":
    main()
