"""Turns and episodes, as objects and as tables."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import polars as pl

from components.errors import RollforgeError
from components.messages import Message, ToolSchema

FORMAT_VERSION = 2  # 1 had no tools, failures or `details`.

Ids = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Completion:
    """What a sampler drew. The ids include the terminator, if there was one."""

    ids: Ids
    logprobs: tuple[float, ...]
    finish_reason: Literal["stop", "length"]
    # For a reply limited to choices: the ids that each position could take.
    allowed: tuple[Ids, ...] | None = None
    table: tuple[float, ...] = ()  # If it was asked for: the log-probs of the last draw's choices.

    def drawn(self) -> list[int]:
        """The positions at which the policy had a say. A forced token teaches nothing."""
        return [i for i in range(len(self.ids)) if not self.allowed or len(self.allowed[i]) > 1]


NO_COMPLETION = Completion((), (), "stop")


@dataclass(frozen=True, slots=True)
class Turn:
    messages: tuple[Message, ...]  # Those new in this turn. Only the last turn's go past its reply.
    prompt_ids: Ids
    completion: Completion
    reward: float
    state: str | None = None  # Turns that began in the same situation share this key.
    valid: bool = True  # Whether the env understood the reply.

    @classmethod
    def without_ids(cls, messages: Sequence[Message], reward: float = 0.0) -> "Turn":
        return cls(tuple(messages), (), NO_COMPLETION, reward)


@dataclass(frozen=True, slots=True)
class Episode:
    problem: str
    group: int
    index: int  # Within the group.
    turns: tuple[Turn, ...]
    success: bool
    end_reason: str  # Such as "done", "turn_limit" or "context_full".
    role: str = "policy"
    policy_version: int = 0
    scores: dict[str, float | None] = field(default_factory=dict)  # None: the judge gave none.
    failures: dict[str, str] = field(default_factory=dict)  # Why, where the judge failed.
    has_outcome: bool = True  # False: nobody knows how it went, whatever `success` and rewards say.
    task_type: str | None = None
    tools: tuple[ToolSchema, ...] = ()
    error: str | None = None  # More on `end_reason`.
    tokens: int = 0  # Of every prompt and reply, if the agent counted them.
    seconds: float | None = field(default=None, compare=False)

    @property
    def messages(self) -> list[Message]:
        return [message for turn in self.turns for message in turn.messages]

    @property
    def env_return(self) -> float:
        return sum(turn.reward for turn in self.turns)


_IDS = pl.List(pl.Int32)
_TURN = {
    "messages": pl.List(pl.Struct(dict.fromkeys(("role", "content", "details"), pl.String))),
    "prompt_ids": _IDS,
    "completion_ids": _IDS,
    "logprobs": pl.List(pl.Float64),
    "finish_reason": pl.String,
    "allowed": pl.List(_IDS),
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


def turn_table(episodes: Sequence[Episode]) -> pl.DataFrame:
    """The rows that advantages and filters work on; `episode` indexes `episodes`.

    The judge's `reward` score is an episode's return: what it adds to the env's rewards is paid
    on the last turn. An episode whose judge failed is left out, not counted as 0.
    """
    rows = []
    for number, episode in enumerate(episodes):
        judged = episode.scores.get("reward", episode.env_return)
        if judged is None:
            continue
        bonus, last = judged - episode.env_return, len(episode.turns) - 1
        for at, turn in enumerate(episode.turns):
            reward = turn.reward + bonus if at == last else turn.reward
            rows.append((episode.group, number, at, reward, turn.state))
    schema = {
        "group": pl.Int64,
        "episode": pl.Int64,
        "turn": pl.Int64,
        "reward": pl.Float64,
        "state": pl.String,
    }
    return pl.DataFrame(rows, schema=schema, orient="row")


def write_episodes(episodes: Sequence[Episode], path: Path) -> None:
    """Timings are left out, so that equal episodes have equal digests."""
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
    if version not in ("1", str(FORMAT_VERSION)):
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
        "allowed": completion.allowed and [list(ids) for ids in completion.allowed],
        "reward": turn.reward,
        "state": turn.state,
        "valid": turn.valid,
    }


def _message_row(message: Message) -> dict[str, Any]:
    details = {key: value for key, value in message.items() if key not in ("role", "seconds")}
    content = details.pop("content") if isinstance(details["content"], str) else None
    return {"role": message["role"], "content": content, "details": json.dumps(details)}


def _turn_from_row(row: dict[str, Any]) -> Turn:
    completion = Completion(
        tuple(row["completion_ids"]),
        tuple(row["logprobs"]),
        row["finish_reason"],
        row["allowed"] and tuple(map(tuple, row["allowed"])),
    )
    messages = tuple(
        {"role": m["role"], "content": m["content"], **json.loads(m.get("details", "{}"))}
        for m in row["messages"]
    )
    prompt = tuple(row["prompt_ids"])
    return Turn(messages, prompt, completion, row["reward"], row["state"], row["valid"])
