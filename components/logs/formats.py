"""A record of any known format, told by its keys, into trajectories."""

from typing import Any

from components.common.messages import Message
from components.io.bad_records import Unreadable
from components.io.files import FORMAT_VERSION
from components.io.json_stream import parse_json
from components.io.records import Record, number, objects, present, shown, string
from components.logs.atropos import Decode, read_group
from components.logs.chat_format import pair_calls, read_message, read_messages, read_tools
from components.logs.sharegpt import read_conversations, untagged
from components.logs.steps import read_steps
from components.logs.trajectory import Trajectory

_CHATS = ("messages", "traj", "conversations")
_PROMPTS = ("prompt", "question", "instruction", "input", "conversations", "messages")
_KEYS = frozenset(
    (*_CHATS, "prompt", "chosen", "rejected", "system", "tools", "reward", "task_id", "task_type")
)


def read_record(record: Record, decode: Decode | None = None) -> list[Trajectory]:
    """One trajectory, or each of a group."""
    record = present(record, _KEYS)
    version = record.pop("format_version", FORMAT_VERSION)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise Unreadable(f"format version {version} is unknown; upgrade rollforge")
    if _is_group(record):
        found = read_group(record, decode)
    else:
        found = [_with_facts(_single(record), record)]
    for trajectory in found:
        if not trajectory.messages:
            raise Unreadable("it has no messages")
        pair_calls(trajectory.messages)
        pair_calls(trajectory.rejected or [])
    return found


def _is_group(record: Record) -> bool:
    """Atropos has a list of ids, or a chat, for each score."""
    lists = (record.get(key) for key in ("tokens", "messages"))
    nested = (
        isinstance(found, list) and found and isinstance(found[0], list | str) for found in lists
    )
    return "scores" in record and any(nested)


def _single(record: Record) -> Trajectory:
    has_chat = any(key in record for key in _CHATS)
    if not has_chat and ("thinking_steps" in record or "final_response" in record):
        return read_steps(record)
    system = record.pop("system", None)
    opening = [read_message({"role": "system", "content": system})] if system else []
    if "chosen" in record and "rejected" in record:
        return _pair(record, opening)
    for key in _CHATS:
        if key in record:
            rejected = _chat(record.pop("rejected"), "rejected") if "rejected" in record else None
            messages = opening + _chat(record.pop(key), key)
            return Trajectory(messages + _response(record, messages), rejected=rejected)
    raise Unreadable(
        f"unknown format, with keys {shown(list(record))}; a log has messages, traj, "
        "conversations, thinking_steps, chosen and rejected, or tokens and scores"
    )


def _response(record: Record, request: list[Message]) -> list[Message]:
    """Where a log holds a request and its `response`, the reply is there and not in `messages`."""
    reply = record.get("response")
    if not request or request[-1]["role"] == "assistant":
        return []
    if isinstance(reply, dict) and (choices := objects(reply.get("choices"), "choices")):
        reply = choices[0].get("message")
    if isinstance(reply, dict) and ("content" in reply or "tool_calls" in reply):
        said = {key: reply.get(key) for key in ("content", "tool_calls", "reasoning_content")}
        return [read_message({"role": "assistant", **said})]
    return [{"role": "assistant", "content": reply}] if reply and isinstance(reply, str) else []


def _chat(given: Any, name: str, role: str | None = None) -> list[Message]:
    """With a `role`, a plain string is one message."""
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
    return read_conversations(given) if tagged else untagged(read_messages(given, name))


def _pair(record: Record, opening: list[Message]) -> Trajectory:
    keys = [key for key in _PROMPTS if record.get(key)]
    if keys[:2] == ["instruction", "input"]:  # Alpaca's two halves of a prompt.
        record["instruction"] = f"{record['instruction']}\n\n{record.pop('input')}"
    prompt = _chat(record.pop(keys[0]), keys[0], "user") if keys else []
    sides = []
    for name in ("chosen", "rejected"):
        side = _chat(record.pop(name), name, "assistant")
        whole = bool(side) and side[0]["role"] != "assistant"  # It repeats the prompt.
        sides.append(opening + (side if whole else prompt + side))
    if not any(message["role"] == "user" for message in sides[0]):
        raise Unreadable("the pair has no prompt")
    return Trajectory(sides[0], rejected=sides[1])


def _with_facts(trajectory: Trajectory, record: Record) -> Trajectory:
    """What is left of `record` becomes metadata."""

    def take(*keys: str) -> str | None:
        key = next((key for key in keys if isinstance(record.get(key), str | int | float)), None)
        value = "" if key is None else record.pop(key)
        whole = isinstance(value, float) and value.is_integer()  # As pandas writes ids.
        return str(int(value) if whole else value).strip() or None

    key = "tools" if record.get("tools") else "functions"
    listed = record.get(key)
    if not (isinstance(listed, list) and listed and isinstance(listed[0], str)):  # Names alone.
        trajectory.tools = read_tools(record.pop(key, None))
    trajectory.id, trajectory.task_type = take("id", "trajectory_id"), take("task_type")
    trajectory.task_id = take("task_id") or trajectory.task_id
    if (reward := number(record.pop("reward", None), "reward")) is not None:
        trajectory.reward = reward
    for name, value in _object(record, "scores").items():
        try:
            trajectory.scores[name] = number(value, f"scores.{name}")
        except Unreadable:
            if name == "reward":
                raise
            record[f"scores.{name}"] = value  # Such as a judge's comment.
    trajectory.metadata = _object(record, "metadata") | record
    return trajectory


def _object(record: Record, key: str) -> Record:
    """Taken out of `record`, unless it is something else."""
    value = record.get(key)
    if isinstance(value, str) and value.startswith("{"):
        try:
            value = parse_json(value)
        except Unreadable:
            return {}
    if not isinstance(value, dict):
        return {}
    del record[key]
    return value
