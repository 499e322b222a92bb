"""Logs from a user's own agent, through the `openai` client that it already has."""

import inspect
import json
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from components.bad_records import Unreadable
from components.errors import RollforgeError
from components.logs.chat_format import read_messages, read_tools
from components.logs.journal import append
from components.logs.trajectory import Trajectory
from components.messages import Message, for_api
from components.records import number

Finish = Callable[[Any], None]


@contextmanager
def record(
    client: Any, path: str | Path, task_id: str | None = None, task_type: str | None = None
) -> Iterator["Recording"]:
    """One episode, added to the file at `path` when the block ends, however it ends."""
    recording = Recording(client)
    try:
        yield recording
    except BaseException as error:
        recording.facts |= {"end_reason": "error", "error": f"{type(error).__name__}: {error}"}
        raise
    finally:
        for trajectory in recording.chats:
            trajectory.task_id, trajectory.task_type = task_id, task_type
            trajectory.reward = recording.reward
            trajectory.metadata |= recording.facts
            append(Path(path), trajectory)


class Recording:
    """Use `client` in place of your own, which is left as it was, and set `reward` if you have one.

    Calls that extend one another make one trajectory. A call that rewrites history starts another.
    """

    def __init__(self, client: Any) -> None:
        self.client = client.copy()
        self.chats: list[Trajectory] = []
        self.facts: dict[str, Any] = {}
        self._reward: float | None = None
        completions = self.client.chat.completions
        completions.create = self._recorded(completions.create)
        completions.parse = self._recorded(completions.parse)

    @property
    def reward(self) -> float | None:
        return self._reward

    @reward.setter
    def reward(self, value: float | None) -> None:
        try:
            self._reward = number(value, "reward")
        except Unreadable as fault:
            raise RollforgeError(str(fault)) from None

    def _recorded(self, create: Callable[..., Any]) -> Callable[..., Any]:
        def call(**request: Any) -> Any:
            began = time.monotonic()
            request["messages"] = list(request["messages"])
            sent = _plain({key: request.get(key) or [] for key in ("messages", "tools")})

            def finish(response: Any) -> None:
                self._add(sent, _plain(response), time.monotonic() - began)

            def watch(response: Any) -> Any:
                if request.get("stream") and not hasattr(response, "http_response"):
                    return _Stream(response, finish)
                if hasattr(response, "choices"):
                    finish(response)
                return response

            async def later(pending: Any) -> Any:
                return watch(await pending)

            result = create(**request)
            return later(result) if inspect.isawaitable(result) else watch(result)

        return call

    def _add(self, sent: dict[str, Any], response: dict[str, Any], seconds: float) -> None:
        try:
            reply = response["choices"][0]["message"] | {"role": "assistant"}
            messages, tools = read_messages([*sent["messages"], reply]), read_tools(sent["tools"])
        except (Unreadable, LookupError) as fault:  # The user's agent must carry on.
            self.facts["unrecorded_call"] = str(fault)
            return
        chat = next((c for c in reversed(self.chats) if _extends(messages[:-1], c.messages)), None)
        if chat is None:
            self.chats.append(chat := Trajectory([], metadata={"seconds": 0.0, "total_tokens": 0}))
        chat.messages += messages[
            len(chat.messages) :
        ]  # Ours may hold reasoning that theirs lacks.
        chat.tools += [tool for tool in tools if tool not in chat.tools]
        chat.metadata["model"] = response.get("model")
        chat.metadata["seconds"] += seconds
        chat.metadata["total_tokens"] += response.get("usage", {}).get("total_tokens", 0)


def _extends(messages: list[Message], earlier: list[Message]) -> bool:
    return list(map(for_api, messages[: len(earlier)])) == list(map(for_api, earlier))


def _plain(value: Any) -> Any:
    """A copy as plain data: agents pass the client's own objects back as messages."""

    def dump(item: Any) -> Any:
        if hasattr(item, "model_dump"):
            return item.model_dump(mode="json", exclude_none=True, warnings=False)
        return str(item)

    return json.loads(json.dumps(value, default=dump))


class _Stream:
    """Passes chunks on, and records the reply once it is whole."""

    def __init__(self, stream: Any, finish: Finish) -> None:
        from openai.lib.streaming.chat import ChatCompletionStreamState

        self._stream, self._finish = stream, finish
        self._state: Any = ChatCompletionStreamState()
        self._whole = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __iter__(self) -> Iterator[Any]:
        try:
            yield from map(self._note, self._stream)
        finally:
            self._end()

    async def __aiter__(self) -> AsyncIterator[Any]:
        try:
            async for chunk in self._stream:
                yield self._note(chunk)
        finally:
            self._end()

    def __enter__(self) -> "_Stream":
        return self

    def __exit__(self, *_: object) -> None:
        self._end()
        self._stream.close()

    async def __aenter__(self) -> "_Stream":
        return self

    async def __aexit__(self, *_: object) -> None:
        self._end()
        await self._stream.close()

    def _note(self, chunk: Any) -> Any:
        self._state.handle_chunk(chunk)
        self._whole |= any(choice.finish_reason for choice in chunk.choices)
        return chunk

    def _end(self) -> None:
        if self._whole:
            self._whole = False
            self._finish(self._state.current_completion_snapshot)
