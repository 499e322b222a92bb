"""Reads preference pairs: `chosen` and `rejected`, with a prompt unless both sides repeat it."""

from components.io.bad_records import Unreadable
from components.io.records import Record
from components.logs.formats.chat import pop_system, read_chat
from components.logs.trajectory import Trajectory

KEYS = "chosen and rejected"

_PROMPTS = ("prompt", "question", "instruction", "input", "conversations", "messages")


def matches(record: Record) -> bool:
    return "chosen" in record and "rejected" in record


def read(record: Record, _decode: object) -> Trajectory:
    system = pop_system(record)
    keys = [key for key in _PROMPTS if record.get(key)]
    if keys[:2] == ["instruction", "input"]:  # Alpaca splits its prompt in two.
        record["instruction"] = f"{record['instruction']}\n\n{record.pop('input')}"
    prompt = read_chat(record.pop(keys[0]), keys[0], "user") if keys else []
    sides = []
    for name in ("chosen", "rejected"):
        side = read_chat(record.pop(name), name, "assistant")
        whole = bool(side) and side[0]["role"] != "assistant"  # Then the side repeats the prompt.
        sides.append(system + (side if whole else prompt + side))
    if not any(message["role"] == "user" for message in sides[0]):
        raise Unreadable("the pair has no prompt")
    return Trajectory(sides[0], rejected=sides[1])
