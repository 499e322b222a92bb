"""Reads chats: OpenAI or Anthropic `messages` (or `traj`), and ShareGPT `conversations`."""

from typing import Any

from components.common.messages import Message
from components.io.bad_records import Unreadable
from components.io.chat_messages import read_message, read_messages
from components.io.json_stream import parse_json
from components.io.records import Record, objects, string
from components.logs.formats.sharegpt import parse_chat_tags, read_conversations
from components.logs.trajectory import Trajectory

CHAT_KEYS = ("messages", "traj", "conversations")
KEYS = ", ".join(CHAT_KEYS)


def matches(record: Record) -> bool:
    return any(key in record for key in CHAT_KEYS)


def read(record: Record, _decode: object) -> Trajectory:
    system, key = pop_system(record), next(key for key in CHAT_KEYS if key in record)
    rejected = read_chat(record.pop("rejected"), "rejected") if "rejected" in record else None
    messages = system + read_chat(record.pop(key), key)
    return Trajectory(messages + _response(record, messages), rejected=rejected)


def pop_system(record: Record) -> list[Message]:
    system = record.pop("system", None)
    return [read_message({"role": "system", "content": system})] if system else []


def read_chat(given: Any, name: str, role: str | None = None) -> list[Message]:
    """Reads a list of messages. If `role` is given, a plain string is one message of that role."""
    if isinstance(given, str) and given.lstrip().startswith("["):
        try:
            parsed = parse_json(given)
        except Unreadable as fault:
            if role is None:
                raise Unreadable(f"{name} is {fault}") from fault
        else:
            speakers = all(isinstance(m, dict) and ("role" in m or "from" in m) for m in parsed)
            given = parsed if role is None or (parsed and speakers) else given
    if role and isinstance(given, str | int | float):
        return [{"role": role, "content": string(given, name)}]
    given = [given] if role and isinstance(given, dict) else given
    tagged = isinstance(given, list) and any(isinstance(m, dict) and "from" in m for m in given)
    return read_conversations(given) if tagged else parse_chat_tags(read_messages(given, name))


def _response(record: Record, request: list[Message]) -> list[Message]:
    """Returns the reply under `response`, for a log whose `messages` hold only the request."""
    reply = record.get("response")
    if not request or request[-1]["role"] == "assistant":
        return []
    if isinstance(reply, dict) and (choices := objects(reply.get("choices"), "choices")):
        reply = choices[0].get("message")
    if isinstance(reply, dict) and ("content" in reply or "tool_calls" in reply):
        said = {key: reply.get(key) for key in ("content", "tool_calls", "reasoning_content")}
        return [read_message({"role": "assistant", **said})]
    return [{"role": "assistant", "content": reply}] if reply and isinstance(reply, str) else []
