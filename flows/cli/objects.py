"""Turns the rows, functions and envs that are given to `train` into arguments of the command."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, time
from decimal import Decimal
from pathlib import Path, PurePath
from typing import Any
from uuid import UUID

from components.common.errors import RollforgeError
from components.envs.base import BaseEnv
from components.io.files import json_digest
from flows.cli.overrides import key_of, quoted
from tasks.runtime.inline import target_of


def arguments_for(
    home: Path,
    overrides: Sequence[str],
    tables: Mapping[str, Any],
    rewards: Any,
    env: Any,
    agent: Any,
) -> list[str]:
    def target(value: Any) -> str:
        return quoted(value if isinstance(value, str) else target_of(value))

    given = [f"env.{key}={quoted(_saved(home, key, rows))}" for key, rows in tables.items()]
    keys = set(map(key_of, overrides))
    if rewards is not None:
        listed = rewards if isinstance(rewards, list | tuple) else [rewards]
        given.append(f"env.rewards=[{','.join(map(target, listed))}]")
    if agent is not None:
        given.append(f"agent.function={target(agent)}")
    if env is not None:
        if not issubclass(env if isinstance(env, type) else type(env), BaseEnv):
            raise RollforgeError(f"env={env!r:.60}: give a components.envs.Env, or its class")
        settings = _settings_as_arguments(env)
        given += [
            f"env._target_={target(env if settings is None else type(env))}",
            *(settings or ()),
        ]
    elif "env" not in keys and (rewards is not None or keys & {"env.reward", "env.rewards"}):
        given.append("env=prompts")
    return given


def _settings_as_arguments(env: Any) -> list[str] | None:
    """None unless all are numbers or short words. A config with only those can be used anywhere."""
    if isinstance(env, type):
        return None
    own = {key: getattr(env, key) for key in sorted(env.model_fields_set)}
    if not all(
        isinstance(v, int | float) or (isinstance(v, str) and "$" not in v) for v in own.values()
    ):
        return None
    return [f"env.{key}={quoted(v) if isinstance(v, str) else v}" for key, v in own.items()]


def _saved(home: Path, key: str, rows: Any) -> str:
    """Rows are written to a file that is named by its contents, so equal rows are one input."""
    if isinstance(rows, str | os.PathLike):
        return str(os.fspath(rows))
    if hasattr(rows, "to_dicts") or hasattr(rows, "iloc"):  # A Polars or a pandas table.
        rows = rows.to_dicts() if hasattr(rows, "to_dicts") else rows.to_dict("records")
    if isinstance(rows, Mapping) or not isinstance(rows, Iterable):
        raise RollforgeError(
            f"{key} is a {type(rows).__name__}; give a list of rows, or one split of a dataset"
        )
    lines = [
        json.dumps({"prompt": row} if isinstance(row, str) else row, default=_plain) for row in rows
    ]
    path = home / "inputs" / f"{json_digest(lines)[:16]}.jsonl"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        (partial := path.with_suffix(f".{os.getpid()}")).write_text(
            "\n".join(lines) + "\n", "utf-8"
        )
        partial.replace(path)
    return str(path)


def _plain(value: Any) -> Any:
    """Rows reach a reward through JSON. A value that would lose its meaning there is refused."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, date | time | Decimal | PurePath | UUID):
        return str(value)
    raise RollforgeError(f"a row holds a {type(value).__name__}, which cannot be saved as JSON")
