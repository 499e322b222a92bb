"""Writes and reads `episodes.parquet`, which holds episodes with their token ids."""

import json
import zlib
from collections.abc import Sequence
from functools import lru_cache
from itertools import zip_longest
from pathlib import Path
from typing import Any

import polars as pl

from components.common.errors import RollforgeError
from components.common.messages import Message
from components.types import Allowed, Completion, Episode, Mask, Turn

FORMAT_VERSION = 3  # Version 2 had no masks. Version 1 also had no tools, failures or `details`.

_IDS = pl.List(pl.Int32)
_TURN = {
    "messages": pl.List(pl.Struct(dict.fromkeys(("role", "content", "details"), pl.String))),
    "prompt_ids": _IDS,
    "completion_ids": _IDS,
    "logprobs": pl.List(pl.Float64),
    "finish_reason": pl.String,
    "allowed": pl.List(_IDS),  # It is null at a position that was free, or that had a mask.
    "masks": pl.List(pl.Binary),  # The bits of each distinct mask, compressed with zlib.
    "mask_numbers": _IDS,  # For each position, which of `masks` it had, or null.
    "reward": pl.Float64,
    "state": pl.String,
    "valid": pl.Boolean,
}
_SCALARS = {
    "problem": pl.String,
    "group": pl.Int64,
    "index": pl.Int64,
    "success": pl.Boolean,
    "end_reason": pl.String,
    "role": pl.String,
    "policy_version": pl.Int64,
    "has_outcome": pl.Boolean,
    "task_type": pl.String,
    "error": pl.String,
    "tokens": pl.Int64,
}
SCHEMA: dict[str, Any] = {
    **_SCALARS,
    "scores": pl.List(pl.Struct({"name": pl.String, "value": pl.Float64})),
    "failures": pl.String,
    "tools": pl.String,
    "turns": pl.List(pl.Struct(_TURN)),  # type: ignore[arg-type]
}


def write_episodes(episodes: Sequence[Episode], path: Path) -> None:
    """Leaves out timings, so that equal episodes give files with equal digests."""
    rows = [
        {
            **{name: getattr(episode, name) for name in _SCALARS},
            "scores": [{"name": name, "value": value} for name, value in episode.scores.items()],
            "failures": json.dumps(episode.failures),
            "tools": json.dumps(episode.tools),
            "turns": [_turn_row(turn) for turn in episode.turns],
        }
        for episode in episodes
    ]
    metadata = {"format_version": str(FORMAT_VERSION)}
    pl.DataFrame(rows, schema=SCHEMA).write_parquet(path, metadata=metadata)


def read_episodes(path: Path) -> list[Episode]:
    version = pl.read_parquet_metadata(path).get("format_version")
    if version not in ("1", "2", str(FORMAT_VERSION)):
        raise RollforgeError(f"{path}: episode format {version} is unknown; upgrade rollforge")
    return [
        Episode(
            **{name: row[name] for name in _SCALARS if name in row},
            failures=json.loads(row.get("failures", "{}")),
            tools=tuple(json.loads(row.get("tools", "[]"))),
            scores={score["name"]: score["value"] for score in row["scores"]},
            turns=tuple(map(_turn_from_row, row["turns"])),
        )
        for row in pl.read_parquet(path).iter_rows(named=True)
    ]


def _turn_row(turn: Turn) -> dict[str, Any]:
    completion = turn.completion
    return {
        "messages": [_message_row(message) for message in turn.messages],
        "prompt_ids": list(turn.prompt_ids),
        "completion_ids": list(completion.ids),
        "logprobs": list(completion.logprobs),
        "finish_reason": completion.finish_reason,
        **_allowed_columns(completion.allowed or ()),
        "reward": turn.reward,
        "state": turn.state,
        "valid": turn.valid,
    }


def _allowed_columns(allowed: Sequence[Allowed]) -> dict[str, Any]:
    masks = dict.fromkeys(own for own in allowed if isinstance(own, Mask))
    numbers: dict[Allowed, int] = {mask: number for number, mask in enumerate(masks)}
    return {
        "allowed": [list(own) if isinstance(own, tuple) else None for own in allowed] or None,
        "masks": [_compressed(mask) for mask in masks] or None,
        "mask_numbers": [numbers.get(own) for own in allowed] if masks else None,
    }


def _allowed_from_row(row: dict[str, Any]) -> tuple[Allowed, ...] | None:
    return (
        tuple(
            (ids and tuple(ids)) if number is None else _decompressed(row["masks"][number])
            for ids, number in zip_longest(row["allowed"] or (), row.get("mask_numbers") or ())
        )
        or None
    )


# Most turns have the same few masks. With these caches, they also share them in memory.
@lru_cache(maxsize=1024)
def _compressed(mask: Mask) -> bytes:
    return zlib.compress(mask.bits)


@lru_cache(maxsize=1024)
def _decompressed(data: bytes) -> Mask:
    return Mask(zlib.decompress(data))


def _message_row(message: Message) -> dict[str, Any]:
    details = {key: value for key, value in message.items() if key not in ("role", "seconds")}
    content = details.pop("content") if isinstance(details["content"], str) else None
    return {"role": message["role"], "content": content, "details": json.dumps(details)}


def _turn_from_row(row: dict[str, Any]) -> Turn:
    completion = Completion(
        tuple(row["completion_ids"]),
        tuple(row["logprobs"]),
        row["finish_reason"],
        _allowed_from_row(row),
    )
    messages = tuple(
        {"role": m["role"], "content": m["content"], **json.loads(m.get("details", "{}"))}
        for m in row["messages"]
    )
    prompt = tuple(row["prompt_ids"])
    return Turn(messages, prompt, completion, row["reward"], row["state"], row["valid"])
