"""Records logs from a user's own agent, by wrapping its `openai` client."""

import inspect
import json
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from components.common.errors import RollforgeError
from components.common.messages import Message, for_api
from components.io.bad_records import Unreadable
from components.io.chat_messages import read_messages, read_tools
from components.io.records import number
from components.logs.journal import append
from components.logs.trajectory import Trajectory

log = logging.getLogger(__name__)

Finish = Callable[[Any], None]


@contextmanager
def record(
    client: Any, path: str | Path, task_id: str | None = None, task_type: str | None = None
) -> Iterator["Recording"]:
    """Records one episode, and appends it to `path` when the block ends, even after an error."""
    recording = Recording(client)
    try:
        yield recording
    except BaseException as error:
        recording.facts |= {"end_reason": "error", "error": f"{type(error).__name__}: {error}"}
        raise
    finally:
        for end in recording.unfinished:
            end()
        if not recording.chats:
            log.warning("%s: nothing was recorded; only episode.client.chat.completions is", path)
        for trajectory in recording.chats:
            trajectory.task_id, trajectory.task_type = task_id, task_type
            trajectory.reward = recording.reward
            trajectory.metadata |= recording.facts
            append(Path(path), trajectory)


class Recording:
    """Use `client` in place of your own, which is not modified. Set `reward` if you have one.

    Calls that extend the same chat form one trajectory. A call that rewrites the history starts
    another.
    """

    def __init__(self, client: Any) -> None:
        self.client = self._wrap_client(client.copy())
        self.chats: list[Trajectory] = []
        self.facts: dict[str, Any] = {}
        self.unfinished: list[Callable[[], None]] = []
        self._reward: float | None = None

    def _wrap_client(self, client: Any) -> Any:
        completions, copy = client.chat.completions, client.copy
        completions.create = self._wrap_create(completions.create)
        completions.parse = self._wrap_create(completions.parse)
        client.copy = client.with_options = lambda **options: self._wrap_client(copy(**options))
        return client

    @property
    def reward(self) -> float | None:
        return self._reward

    @reward.setter
    def reward(self, value: float | None) -> None:
        try:
            self._reward = number(value, "reward")
        except Unreadable as fault:
            raise RollforgeError(str(fault)) from None

    def _wrap_create(self, create: Callable[..., Any]) -> Callable[..., Any]:
        def call(**request: Any) -> Any:
            began = time.monotonic()
            request["messages"] = list(request["messages"])
            tools = request.get("tools") or request.get("functions") or []
            sent = _plain({"messages": request["messages"], "tools": tools})

            def finish(response: Any) -> None:
                self._add(sent, _plain(response), time.monotonic() - began)

            def watch(response: Any) -> Any:
                raw = hasattr(response, "http_response")
                if request.get("stream") and not raw:
                    return _Stream(response, finish, self.unfinished)
                if hasattr(response, "choices"):
                    finish(response)
                elif raw and not request.get("stream") and response.http_response.is_closed:
                    finish(response.http_response.json())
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
        except (Unreadable, LookupError) as fault:  # Recording must never break the agent.
            self.facts["unrecorded_call"] = str(fault)
            return
        chat = next((c for c in reversed(self.chats) if _extends(messages[:-1], c.messages)), None)
        if chat is None:
            self.chats.append(chat := Trajectory([], metadata={"seconds": 0.0, "total_tokens": 0}))
        # Earlier messages stay as recorded, since the agent may have dropped their reasoning.
        chat.messages += messages[len(chat.messages) :]
        chat.tools += [tool for tool in tools if tool not in chat.tools]
        chat.metadata["model"] = response.get("model")
        chat.metadata["seconds"] += seconds
        chat.metadata["total_tokens"] += response.get("usage", {}).get("total_tokens", 0)


def _extends(messages: list[Message], earlier: list[Message]) -> bool:
    return list(map(for_api, messages[: len(earlier)])) == list(map(for_api, earlier))


def _plain(value: Any) -> Any:
    """Copies a value as plain JSON data. Agents pass the client's own objects back as messages."""

    def dump(item: Any) -> Any:
        if hasattr(item, "model_dump"):
            return item.model_dump(mode="json", exclude_none=True, warnings=False)
        return str(item)

    return json.loads(json.dumps(value, default=dump))


class _Stream:
    """Wraps a streamed response, and records the reply once it is complete."""

    def __init__(self, stream: Any, finish: Finish, unfinished: list[Callable[[], None]]) -> None:
        from openai.lib.streaming.chat import ChatCompletionStreamState

        self._stream, self._finish = stream, finish
        self._state: Any = ChatCompletionStreamState()
        self._complete = False
        unfinished.append(self._end)  # The caller may stop reading before the stream ends.

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __iter__(self) -> "_Stream":
        return self

    def __next__(self) -> Any:
        try:
            return self._note(next(self._stream))
        except StopIteration:
            self._end()
            raise

    def __aiter__(self) -> "_Stream":
        return self

    async def __anext__(self) -> Any:
        try:
            return self._note(await anext(self._stream))
        except StopAsyncIteration:
            self._end()
            raise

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
        self._complete |= any(choice.finish_reason for choice in chunk.choices)
        return chunk

    def _end(self) -> None:
        if self._complete:
            self._complete = False
            self._finish(self._state.current_completion_snapshot)
