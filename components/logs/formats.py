"""A record of any known format, told by its keys, into trajectories."""

from typing import Any

from components.bad_records import Unreadable
from components.files import FORMAT_VERSION
from components.json_stream import parse_json
from components.logs.atropos import Decode, read_group
from components.logs.chat_format import pair_calls, read_message, read_messages, read_tools
from components.logs.sharegpt import read_conversations
from components.logs.steps import read_steps
from components.logs.trajectory import Trajectory
from components.messages import Message, prompt_id
from components.records import Record, number, shown, string


def read_record(record: Record, decode: Decode | None = None) -> list[Trajectory]:
    """One trajectory, or each of a group."""
    record = {key: value for key, value in record.items() if value is not None}
    version = record.pop("format_version", FORMAT_VERSION)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise Unreadable(f"format version {version} is unknown; upgrade rollforge")
    if "scores" in record and ("tokens" in record or isinstance(record["scores"], list)):
        found = read_group(record, decode)
    else:
        found = [_with_facts(_single(record), record)]
    for trajectory in found:
        if not trajectory.messages:
            raise Unreadable("it has no messages")
        pair_calls(trajectory.messages)
        pair_calls(trajectory.rejected or [])
    return found


def _single(record: Record) -> Trajectory:
    if "thinking_steps" in record or "final_response" in record:
        return read_steps(record)
    system = record.pop("system", None)
    opening = [read_message({"role": "system", "content": system})] if system else []
    if "chosen" in record and "rejected" in record:
        return _pair(record, opening)
    for key in ("messages", "traj", "conversations"):
        if key in record:
            rejected = _chat(record.pop("rejected"), "rejected") if "rejected" in record else None
            return Trajectory(opening + _chat(record.pop(key), key), rejected=rejected)
    raise Unreadable(
        f"unknown format, with keys {shown(list(record))}; a log has messages, traj, "
        "conversations, thinking_steps, chosen and rejected, or tokens and scores"
    )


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
    return read_conversations(given) if tagged else read_messages(given, name)


def _pair(record: Record, opening: list[Message]) -> Trajectory:
    key = next((key for key in ("prompt", "conversations", "messages") if key in record), "prompt")
    prompt = _chat(record.pop(key, []), key, "user")
    sides = []
    for name in ("chosen", "rejected"):
        side = _chat(record.pop(name), name, "assistant")
        whole = bool(side) and side[0]["role"] != "assistant"  # It repeats the prompt.
        sides.append(opening + (side if whole else prompt + side))
    return Trajectory(sides[0], rejected=sides[1])


def _with_facts(trajectory: Trajectory, record: Record) -> Trajectory:
    """What is left of `record` becomes metadata."""

    def take(*keys: str) -> str | None:
        key = next((key for key in keys if isinstance(record.get(key), str | int | float)), None)
        return None if key is None else str(record.pop(key)).strip() or None

    trajectory.tools = read_tools(record.pop("tools", None) or record.pop("functions", None))
    trajectory.id, trajectory.task_type = take("id", "trajectory_id"), take("task_type")
    trajectory.task_id = take("task_id")
    if trajectory.task_id is None and isinstance(record.get("task"), str):
        trajectory.task_id = prompt_id(record["task"])
    if (reward := number(record.pop("reward", None), "reward")) is not None:
        trajectory.reward = reward
    scores = _object(record, "scores")
    trajectory.scores |= {name: number(value, f"scores.{name}") for name, value in scores.items()}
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
