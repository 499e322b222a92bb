"""Reads ShareGPT and Hermes conversations, in which tool calls and results are tags in the text."""

import re
from contextlib import suppress
from typing import Any

from components.common.messages import Call, Message, calls_in, make_call, replies_in
from components.io.bad_records import Unreadable
from components.io.chat_messages import as_text, read_message, role_of
from components.io.json_stream import parse_json
from components.io.records import Record, objects, present, string

_NAME = re.compile(r"""["']name["']\s*:\s*["']([^"'\n]{1,200})["']""")


def read_conversations(given: Any) -> list[Message]:
    messages: list[Message] = []
    for raw in objects(given, "conversations"):
        turn = present(raw, ("from", "value"))
        speaker = turn.get("from", turn.get("role"))
        value = turn.get("value", turn.get("content"))
        rest = {k: v for k, v in turn.items() if k not in ("from", "role", "value", "content")}
        if str(speaker).strip().lower() == "function_call":
            call = {"role": "assistant", "tool_calls": _calls(as_text(value))}
            messages.append(read_message(rest | call))
        elif (role := role_of(speaker)) == "tool":
            messages += parse_tags(role, as_text(value), rest)
        else:
            messages += parse_tags(role, "" if value is None else string(value, "value"), rest)
    return messages


def parse_chat_tags(messages: list[Message]) -> list[Message]:
    """Parses `<tool_call>` tags in an OpenAI-style chat, unless it has structured tool calls."""
    texts = [m["content"] for m in replies_in(messages) if isinstance(m["content"], str)]
    if not any("<tool_call>" in text for text in texts) or calls_in(messages):
        return messages
    found = []
    for message in messages:
        rest = {key: value for key, value in message.items() if key not in ("role", "content")}
        plain = isinstance(message["content"], str)
        found += parse_tags(message["role"], message["content"], rest) if plain else [message]
    return found


def parse_tags(role: str, text: str, rest: Record) -> list[Message]:
    """Parses the tags in one message. Tags in a system prompt are instructions, and stay text."""
    if role == "assistant":
        content, bodies = _split(text, "tool_call")
        if calls := [call for body in bodies for call in _calls(body)]:
            return [read_message(rest | {"role": role, "content": content, "tool_calls": calls})]
    elif role == "tool" or (role == "user" and text.lstrip().startswith("<tool_response>")):
        content, bodies = _split(text, "tool_response")
        if bodies:
            results = [read_message(rest | {"role": "tool", "content": body}) for body in bodies]
            return results + [{"role": "user", "content": content}] * bool(content)
    return [read_message(rest | {"role": role, "content": text})]


def _split(text: str, tag: str) -> tuple[str, list[str]]:
    """Returns the text outside the tags and the text inside each. Tags in `<think>` are ignored."""
    thought, closer, text = text.partition("</think>") if "</think>" in text else ("", "", text)
    first, *opened = text.split(f"<{tag}>")
    outside, bodies = [thought + closer + first], []
    for piece in opened:
        body, closed, after = piece.partition(f"</{tag}>")
        if closed or body.lstrip().startswith("{"):
            bodies.append(body.strip())
            outside.append(after)
        else:
            outside.append(f"<{tag}>{piece}")
    return "".join(outside).strip(), bodies


def _calls(body: str) -> list[Call]:
    """Parses the calls in one tag. Invalid JSON is kept, for `filter.valid_calls` to catch."""
    with suppress(Unreadable):
        parsed = parse_json(body)
        calls = parsed if isinstance(parsed, list) else [parsed]
        if calls and all(isinstance(call, dict) and call.get("name") for call in calls):
            return [
                make_call("", str(call["name"]), call.get("arguments", call.get("parameters")))
                for call in calls
            ]
    name = _NAME.search(body)
    return [make_call("", name[1] if name else "unknown", f"<unparsed> {body}")]
