"""Converts OpenAI's and Anthropic's messages to the shape that `common/messages.py` describes."""

import json
from collections import defaultdict, deque
from typing import Any

from components.common.messages import Call, Message, ToolSchema, make_call
from components.io.bad_records import Unreadable
from components.io.records import Record, flag, number, objects, present, shown, string

_ROLES = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "gpt": "assistant",
    "ai": "assistant",
    "model": "assistant",
    "tool": "tool",
    "function": "tool",
    "observation": "tool",
    "ipython": "tool",
}
_TEXT_PARTS = ("text", "input_text", "output_text")
_RESULT_PARTS = (*_TEXT_PARTS, "image", "image_url", "document")
_KEYS = frozenset(("role", "content", "tool_calls", "tool_call_id", "name", "weight"))
_OTHER_DIALECTS = ("parts", "text", "value", "message", "body")


def role_of(name: Any) -> str:
    if (role := _ROLES.get(str(name).strip().lower())) is None:
        raise Unreadable(f"unknown role {shown(name)}; use system, user, assistant or tool")
    return role


def read_messages(given: Any, name: str = "messages") -> list[Message]:
    messages: list[Message] = []
    for raw in objects(given, name):
        parts = raw.get("content")
        if isinstance(parts, list) and (results := [p for p in parts if _is(p, "tool_result")]):
            messages += map(_tool_result, results)  # Anthropic puts them in the user's message.
            if not (rest := [part for part in parts if not _is(part, "tool_result")]):
                continue
            raw = raw | {"content": rest}
        messages.append(read_message(raw))
    return messages


def read_message(raw: Record) -> Message:
    """Converts one message. Unknown keys are kept unchanged."""
    given = present(raw, _KEYS)
    role = role_of(given.pop("role", None))
    calls = [_call(call) for call in objects(given.pop("tool_calls", None), "tool_calls")]
    if "function_call" in given:
        calls.append(_call(given.pop("function_call")))
    if "content" not in given and (other := [key for key in _OTHER_DIALECTS if key in given]):
        raise Unreadable(f"a message has {other[0]} in place of content")
    content = given.pop("content", "")
    if _is_parts(content, role):
        if any(_is(part, "tool-call", "tool_call", "function_call") for part in content):
            raise Unreadable("a tool call is in a part of an unknown kind; use tool_calls")
        calls += [_call(part) for part in content if _is(part, "tool_use")]
        if thoughts := [part.get("thinking", "") for part in content if _is(part, "thinking")]:
            given["reasoning_content"] = "\n".join(string(text, "thinking") for text in thoughts)
        content = _content([p for p in content if not _is(p, "tool_use", "thinking")])
    elif role == "tool":
        content = as_text(content)
    else:
        content = string(content, "content")
    if calls and role != "assistant":
        raise Unreadable(f"a {role} message makes a tool call")
    if isinstance(given.get("reasoning"), str) and "reasoning_content" not in given:
        given["reasoning_content"] = given.pop("reasoning")
    message: Message = {"role": role, "content": content}
    if calls:
        message["tool_calls"] = calls
    for key, value in given.items():
        if (value := _FIELDS[key](value, key) if key in _FIELDS else value) is not None:
            message[key] = value
    return message


def read_tools(given: Any) -> list[ToolSchema]:
    tools = []
    for tool in objects(given, "tools"):
        if "function" not in tool and "name" in tool:
            about = {"parameters" if key == "input_schema" else key: v for key, v in tool.items()}
            if about.get("type") == "function":
                del about["type"]
            tool = {"type": "function", "function": about}
        tools.append(tool)
    return tools


def pair_calls(messages: list[Message]) -> None:
    """Gives each tool call an id, and each tool result the id and the name of its call.

    A result without an id answers the first unanswered call with its name or, if it has no name,
    the first unanswered call.
    """
    waiting: dict[tuple[str, str], deque[Call]] = defaultdict(deque)
    answered: set[int] = set()
    count = 0
    for message in messages:
        calls = message.get("tool_calls", ())
        for at, call in enumerate(calls, start=count + 1):
            call["id"] = call["id"] or f"call_{at}"
        count += len(calls)
        for call in reversed(calls):  # The latest message's calls are matched first.
            for key in (("id", call["id"]), ("name", call["function"]["name"]), ("any", "")):
                waiting[key].appendleft(call)
        if message["role"] != "tool":
            continue
        wanted, name = message.get("tool_call_id"), ("name", message.get("name", ""))
        queue = waiting[("id", wanted) if wanted else name if name in waiting else ("any", "")]
        while queue and id(queue[0]) in answered:
            queue.popleft()
        if not queue:
            which = f"unknown call {shown(wanted)}" if wanted else "no call"
            raise Unreadable(f"tool result answers {which}")
        answered.add(id(queue[0]))
        message["tool_call_id"] = queue[0]["id"]
        message.setdefault("name", queue[0]["function"]["name"])


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


_FIELDS: dict[str, Any] = {
    "weight": number,
    "seconds": number,
    "is_error": flag,
    "name": string,
    "tool_call_id": string,
    "reasoning_content": string,
}


def _is(part: Any, *kinds: str) -> bool:
    """Says whether `part` is a content part, and has one of the types `kinds` if any are given."""
    kind = part.get("type") if isinstance(part, dict) else None
    return isinstance(kind, str) and (not kinds or kind.lower() in kinds)


def _is_parts(content: Any, role: str) -> bool:
    """Says whether `content` is a list of parts. A tool's result may be a list of other data."""
    if not isinstance(content, list):
        return False
    if role == "tool":
        return bool(content) and all(_is(part, *_RESULT_PARTS) for part in content)
    return all(isinstance(part, str) or _is(part) for part in content)


def _content(parts: list[Any]) -> str | list[Record]:
    read = []
    for part in parts:
        part = {"type": "text", "text": part} if isinstance(part, str) else part
        if _is(part, *_TEXT_PARTS):
            weight = number(part.get("weight"), "weight")
            part = {"type": "text", "text": string(part.get("text") or "", "text")}
            part |= {} if weight is None else {"weight": weight}
        read.append(part)
    if all(part["type"] == "text" and "weight" not in part for part in read):
        return "\n".join(part["text"] for part in read)
    return read


def _call(given: Any) -> Call:
    function = given.get("function", given) if isinstance(given, dict) else None
    if not isinstance(function, dict) or not function.get("name"):
        raise Unreadable(f"a tool call has no name: {shown(given)}")
    arguments = function.get("arguments", function.get("input"))
    call_id = "" if given.get("id") is None else string(given["id"], "a call's id")
    return make_call(call_id, string(function["name"], "a tool's name"), arguments)


def _tool_result(part: Record) -> Message:
    result = {"content": part.get("content"), "tool_call_id": part.get("tool_use_id")}
    return read_message({"role": "tool", **result, "is_error": part.get("is_error") or False})
