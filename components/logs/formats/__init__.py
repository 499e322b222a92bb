"""Reads one record of a log file, in any known format, into trajectories.

To add a format, write a module in this package and list it in `FORMATS`. The module defines:

- `KEYS`, which names the format's keys in the error for an unknown record;
- `matches(record)`, which says whether a record is in this format;
- `read(record, decode)`, which pops the keys that it uses and returns a `Trajectory`. The common
  fields, such as `reward` and `tools`, are then filled in. A list of trajectories is used as it is.

Weave traces are text and not records, so `logs/trace_files.py` reads them.
"""

from components.io.bad_records import Unreadable
from components.io.chat_messages import pair_calls, read_tools
from components.io.files import FORMAT_VERSION
from components.io.json_stream import parse_json
from components.io.records import Record, number, present, shown
from components.logs.formats import atropos, chat, preference_pairs, steps
from components.logs.trajectory import Trajectory

# The first format that matches reads the record. `chat` includes ShareGPT's conversations.
FORMATS = (atropos, steps, preference_pairs, chat)

_FIELDS = ("prompt", "chosen", "rejected", "system", "tools", "reward", "task_id", "task_type")
_ANY_CASE_KEYS = frozenset((*chat.CHAT_KEYS, *_FIELDS))  # These keys may be in any letter case.


def read_record(record: Record, decode: atropos.Decode | None = None) -> list[Trajectory]:
    """Returns one trajectory, or several if the record holds a group."""
    record = present(record, _ANY_CASE_KEYS)
    version = record.pop("format_version", FORMAT_VERSION)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise Unreadable(f"format version {version} is unknown; upgrade rollforge")
    if (module := next((known for known in FORMATS if known.matches(record)), None)) is None:
        expected = ", or ".join(known.KEYS for known in reversed(FORMATS))
        raise Unreadable(f"unknown format, with keys {shown(list(record))}; a log has {expected}")
    read = module.read(record, decode)
    found = read if isinstance(read, list) else [_with_common_fields(read, record)]
    for trajectory in found:
        if not trajectory.messages:
            raise Unreadable("it has no messages")
        pair_calls(trajectory.messages)
        pair_calls(trajectory.rejected or [])
    return found


def _with_common_fields(trajectory: Trajectory, record: Record) -> Trajectory:
    """Fills in the fields that all formats share. The rest of `record` becomes metadata."""

    def take(*keys: str) -> str | None:
        key = next((key for key in keys if isinstance(record.get(key), str | int | float)), None)
        value = "" if key is None else record.pop(key)
        whole = isinstance(value, float) and value.is_integer()  # pandas writes id 7 as 7.0.
        return str(int(value) if whole else value).strip() or None

    key = "tools" if record.get("tools") else "functions"
    listed = record.get(key)
    only_names = isinstance(listed, list) and listed and isinstance(listed[0], str)
    if not only_names:
        trajectory.tools = read_tools(record.pop(key, None))
    trajectory.id, trajectory.task_type = take("id", "trajectory_id"), take("task_type")
    trajectory.task_id = take("task_id") or trajectory.task_id
    if (reward := number(record.pop("reward", None), "reward")) is not None:
        trajectory.reward = reward
    for name, value in _pop_object(record, "scores").items():
        try:
            trajectory.scores[name] = number(value, f"scores.{name}")
        except Unreadable:
            if name == "reward":
                raise
            record[f"scores.{name}"] = value  # It may be a judge's comment.
    trajectory.metadata = _pop_object(record, "metadata") | record
    return trajectory


def _pop_object(record: Record, key: str) -> Record:
    """Pops and returns `record[key]` if it is an object. Otherwise returns an empty one."""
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
