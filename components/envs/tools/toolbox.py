"""Turns Python functions into tools, with JSON schemas. A failing call never ends the run."""

import asyncio
import inspect
import json
import time
import typing
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from components.common.errors import RollforgeError
from components.common.messages import Call, Message, ToolSchema, arguments_of
from components.common.settings import explain
from components.common.threads import UserThread

Function = Callable[..., Any]
# Takes a call's arguments, and returns its result. The model is shown any `CallFailed`.
Runner = Callable[[dict[str, Any]], Awaitable[str]]

_ARGUMENTS = ConfigDict(extra="forbid", coerce_numbers_to_str=True, protected_namespaces=())
_REMEMBERED = 1024
_models: dict[Any, tuple[type[BaseModel], ToolSchema]] = {}


class CallFailed(Exception):
    pass


class Toolbox:
    def __init__(self, functions: Sequence[Function], seconds: float, characters: int) -> None:
        self._seconds, self._characters = seconds, characters
        self._runners: dict[str, Runner] = {}
        self.schemas: list[ToolSchema] = []
        for function in functions:
            self.add(
                _cached_schema(function)[1], partial(self._run_function, function), "env.tools"
            )

    def add(self, schema: ToolSchema, runner: Runner, source: str) -> None:
        if (name := schema["function"]["name"]) in self._runners:
            raise RollforgeError(f"{source}: two tools have the same name, {name}")
        self._runners[name] = runner
        self.schemas.append(schema)

    async def run(self, call: Call) -> Message:
        """Runs a call, and returns the tool message. Its `is_error` says if the call failed."""
        began, name = time.monotonic(), call["function"]["name"]
        try:
            content, failed = await self._result(name, call), False
        except CallFailed as failure:
            content, failed = f"Error: {failure}", True
        if len(content) > self._characters:
            content = f"{content[: self._characters]}... (cut from {len(content)} characters)"
        return {
            "role": "tool",
            "content": content.encode(errors="replace").decode(),
            "tool_call_id": call["id"],
            "name": name,
            "is_error": failed,
            "seconds": round(time.monotonic() - began, 6),
        }

    async def _result(self, name: str, call: Call) -> str:
        if (runner := self._runners.get(name)) is None:
            raise CallFailed(f"no tool is called {name}; use {', '.join(self._runners)}")
        if (arguments := arguments_of(call)) is None:
            raise CallFailed("the arguments are not a JSON object")
        return await runner(arguments)

    async def _run_function(self, function: Function, arguments: dict[str, Any]) -> str:
        try:
            parsed = _cached_schema(function)[0].model_validate(arguments)
        except ValidationError as error:
            raise CallFailed(explain(error)) from error
        typed = {key: getattr(parsed, key) for key in parsed.model_fields_set}
        return str(await run_with_timeout(lambda: _as_text(function, typed), self._seconds))


async def run_with_timeout(work: Callable[[], Any], seconds: float) -> Any:
    """Runs a user's code in a thread. A timeout or any exception raises `CallFailed`."""
    thread = UserThread()
    try:
        async with asyncio.timeout(seconds) as deadline:
            return await thread.run(work)
    except Exception as error:
        if deadline.expired():
            raise CallFailed(f"no result after {seconds:g} seconds") from None
        raise CallFailed(f"{type(error).__name__}: {error}") from error
    finally:
        thread.close()


def _as_text(function: Function, arguments: dict[str, Any]) -> str:
    result = function(**arguments)
    if inspect.iscoroutine(result):
        result = asyncio.run(result)
    if isinstance(result, str):
        return result
    return json.dumps(result, ensure_ascii=False, default=str)


def _cached_schema(function: Function) -> tuple[type[BaseModel], ToolSchema]:
    """Returns a tool's argument model and schema. They are cached by signature and docstring."""
    key = function.__module__, function.__name__, function.__doc__, str(inspect.signature(function))
    if key not in _models:
        if len(_models) >= _REMEMBERED:
            _models.clear()
        _models[key] = _schema(function)
    return _models[key]


def _schema(function: Function) -> tuple[type[BaseModel], ToolSchema]:
    try:
        hints = typing.get_type_hints(function, include_extras=True)
        fields: dict[str, Any] = {
            p.name: (hints.get(p.name, Any), ... if p.default is p.empty else p.default)
            for p in inspect.signature(function).parameters.values()
            if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        }
        model = create_model(function.__name__, __config__=_ARGUMENTS, **fields)
        parameters = model.model_json_schema()
    except Exception as error:
        cause = str(error).split("\n")[0]
        raise RollforgeError(f"tool {function.__name__}: no JSON schema: {cause}") from error
    drop_titles(parameters)
    del parameters["additionalProperties"]
    about = {"name": function.__name__, "description": inspect.getdoc(function) or ""}
    return model, {"type": "function", "function": about | {"parameters": parameters}}


def drop_titles(parameters: dict[str, Any]) -> None:
    """Titles only repeat names, and would waste tokens."""
    for schema in (parameters, *parameters["properties"].values()):
        if isinstance(schema, dict):  # JSON Schema also allows true and false.
            schema.pop("title", None)
