"""Writes the tables of docs/settings.md from the typed config: `make docs`.

A setting's meaning is the comment above its field, or else the one at the end of its line. A field
that a subclass declares again without a comment keeps the meaning that its base class gave it.
"""

import ast
import inspect
import json
import pkgutil
import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import yaml
from pydantic_core import PydanticUndefined, to_jsonable_python

from components.common.settings import Settings, flattened
from components.common.targets import named_callable, named_function
from components.filters.logs import LogFilters
from components.models.settings import ModelSettings
from components.sampling.endpoint import EndpointSettings
from components.types import Agent, Judge, Loss
from flows.cli.roles import Roles
from tasks.config import command
from tasks.config.chat import ChatConfig
from tasks.config.logs import CurateConfig, LogPhase, TracePhase
from tasks.config.phase import ClientPhase, Phase, RolloutPhase
from tasks.config.play import EvaluateConfig
from tasks.config.recipe import Recipe

_ROOT = Path(__file__).parents[2]
PAGE = _ROOT / "docs" / "settings.md"
MARK = "<!-- `make docs` writes the rest. To change a meaning, edit the comment on its field. -->"

# Each section lists only the settings that the ones before it have not.
SECTIONS: dict[str, tuple[type[Settings], ...]] = {
    "Every command": (command.CommandConfig,),
    "Every recipe": (Recipe, Phase),
    "Training on rollouts": (RolloutPhase,),
    "Training on logs": (LogPhase,),
    "Training on weave traces": (TracePhase,),
    "Training a team": (Roles,),
    "The swarm command": (ClientPhase,),
    "The evaluate command": (EvaluateConfig,),
    "The curate command": (CurateConfig,),
    "The export command": (command.ExportConfig,),
    "The chat command": (ChatConfig,),
    "The compare command": (command.CompareConfig,),
    "The replay command": (command.ReplayConfig,),
    "The runs command": (command.RunsConfig,),
    "The serve command": (command.ServeConfig,),
}
# The groups whose options name a class or a function, each with the class that they all extend.
_GROUPS: dict[str, type[Settings] | None] = {
    "env": None,
    "agent": Agent,
    "judge": Judge,
    "advantage": None,
    "filter": None,
    "loss": Loss,
}
_SET_BY_US = ("batches", "frozen", "recipe", "replay_of")  # Keys of the top level.
_LINKED = {EndpointSettings: "[endpoint](#an-endpoint)", ModelSettings: "[model](#model)"}
_WORDS = {bool: "true or false", int: "integer", float: "number", str: "text", Path: "path"}


@dataclass(frozen=True)
class Row:
    key: str
    kind: str
    default: str
    meaning: str


def page() -> str:
    """The page as it should be. What stands above the mark is written by hand, and is kept."""
    opening = PAGE.read_text("utf-8").partition(MARK)[0] + MARK
    blocks = [block if isinstance(block, str) else _table(block) for block in _blocks() if block]
    return "\n\n".join([opening, *blocks]) + "\n"


def all_rows() -> list[Row]:
    return [row for block in _blocks() if not isinstance(block, str) for row in block]


def _blocks() -> Iterator[str | list[Row]]:
    yield "## Groups"
    yield "\n".join(["| Group | Options |", "|---|---|", *_group_lines()])
    listed: set[Row] = set()
    for title, classes in SECTIONS.items():
        rows = [row for kind in classes for row in rows_of(kind) if row.key not in _SET_BY_US]
        yield f"## {title}"
        unused = getattr(classes[-1], "unused_settings", ())
        shared = {_section(row) for row in rows if row in listed} - {"home", "run", *unused}
        if shared:
            yield _wrapped(f"These keys from above apply here too: {_code(sorted(shared))}.")
        yield from _by_section([row for row in rows if row not in listed])
        listed.update(rows)
    for group, base in _GROUPS.items():
        yield from _options_of(group, base)
    yield "## An endpoint"
    yield rows_of(EndpointSettings, "endpoint.")


def _by_section(rows: list[Row]) -> Iterator[str | list[Row]]:
    """In a long list, the keys that have a dot get a heading and a table for each section."""
    sections = dict.fromkeys(_section(row) for row in rows if "." in row.key and len(rows) > 12)
    yield [row for row in rows if _section(row) not in sections]
    for name in sections:
        yield f"### {name}"
        yield [row for row in rows if _section(row) == name]


def _options_of(group: str, base: type[Settings] | None) -> Iterator[str | list[Row]]:
    yield f"## Options of {group}"
    common = rows_of(base, f"{group}.") if base else []
    if common:
        yield f"Every {group} takes these:"
        yield common
    by_target: dict[str | None, dict[str, dict[str, Any]]] = {}
    for name in _options(group):
        values = _values(group, name)
        if group not in values:  # Such a file only turns the group off.
            by_target.setdefault(values.pop("_target_", None), {})[name] = values
    for target, options in by_target.items():
        owner = pkgutil.resolve_name(target) if target else LogFilters
        alone = next(iter(options.values())) if len(options) == 1 else {}
        rows = [row for row in rows_of(owner, f"{group}.", alone) if row not in common]
        if not rows:
            continue
        yield f"### {group}: {', '.join(options)}"
        if len(options) > 1:
            yield "\n".join(_preset(group, name, values) for name, values in options.items())
        yield rows if target else "These set the [rules for logs](#filter)."


def _preset(group: str, name: str, values: dict[str, Any]) -> str:
    pairs = [f"{key}={_value(value)}" for key, value in flattened(values).items()]
    said = f"sets {_code(pairs)}" if pairs else "keeps the defaults"
    return _wrapped(f"- `{group}={name}` {said}.", indent="  ")


def rows_of(owner: Any, prefix: str = "", values: dict[str, Any] | None = None) -> list[Row]:
    """The settings of a class or a function. `values` take the place of its own defaults."""
    rows = []
    for name, hint, default in _fields(owner):
        key, default = prefix + name, (values or {}).get(name, default)
        inner = next(_settings_in(hint), None)
        is_linked = inner in _LINKED and bool(prefix)
        if inner is not hint or is_linked:  # A plain section has only its keys.
            kind = _LINKED[inner] if inner and is_linked else _kind(hint)
            rows.append(Row(key, kind, _default(key, default), _meaning(owner, name)))
        if inner and not is_linked and inner is not Phase:  # `phases` holds a recipe's own keys.
            member = {tuple: "[]", dict: ".NAME"}.get(get_origin(hint), "")
            given = dict(default) if isinstance(default, Settings) else None
            rows += rows_of(inner, f"{key}{member}.", given)
    return rows


def _fields(owner: Any) -> Iterator[tuple[str, Any, Any]]:
    """Each setting's name, type and default. A function's first parameter is its data."""
    if inspect.isclass(owner) and issubclass(owner, Settings):
        for name, field in owner.model_fields.items():
            names_code = any(map(_names_code, field.metadata))
            yield (
                name,
                field.rebuild_annotation() if names_code else field.annotation,
                field.default,
            )
    else:
        hints = get_type_hints(owner)
        for parameter in list(inspect.signature(owner).parameters.values())[1:]:
            yield parameter.name, hints[parameter.name], parameter.default


def _names_code(metadata: Any) -> bool:
    return getattr(metadata, "func", None) in (named_callable, named_function)


def _settings_in(hint: Any) -> Iterator[type[Settings]]:
    if inspect.isclass(hint) and not get_args(hint) and issubclass(hint, Settings):
        yield hint
    for argument in get_args(hint):
        yield from _settings_in(argument)


def _kind(hint: Any) -> str:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return "function" if any(map(_names_code, arguments[1:])) else _kind(arguments[0])
    if origin is Literal:
        return _code(arguments)
    if origin in (Union, UnionType):
        return ", ".join(map(_kind, arguments))
    if origin is tuple:
        size = "" if arguments[-1] is ... else f" of {len(arguments)}"
        return f"list{size} ({_kind(arguments[0])})"
    return "`null`" if hint is NoneType else _WORDS.get(hint, "mapping")


def _default(key: str, default: Any) -> str:
    if key in (*_GROUPS, "phases", "roles"):
        return "the recipe's"
    return "required" if default is PydanticUndefined else f"`{_value(default)}`"


def _meaning(owner: Any, name: str) -> str:
    sources = [owner]
    if inspect.isclass(owner):
        sources = [base for base in owner.__mro__ if issubclass(base, Settings)]
    comment = next(filter(None, (_comments(source).get(name) for source in sources)), "")
    return re.sub(r"\bNone\b", "`null`", comment)


@cache
def _comments(owner: Any) -> dict[str, str]:
    """The comment of each field of a class, or of each parameter of a function."""
    lines = inspect.getsource(owner).splitlines()
    node: Any = ast.parse("\n".join(lines)).body[0]
    if isinstance(node, ast.ClassDef):
        places: Any = {ast.unparse(f.target): f for f in node.body if isinstance(f, ast.AnnAssign)}
    else:
        places = {parameter.arg: parameter for parameter in node.args.args}
    comments = {}
    for name, place in places.items():
        before = (line.strip() for line in reversed(lines[: place.lineno - 1]))
        above = [line[2:] for line in takewhile(lambda line: line.startswith("# "), before)]
        beside = lines[place.end_lineno - 1][place.end_col_offset :].split("  # ")[1:]
        kept = [text for text in beside if not text.startswith(("type:", "noqa"))]
        comments[name] = " ".join(above[::-1] or kept)
    return comments


def _options(group: str) -> list[str]:
    return sorted(path.stem for path in (_ROOT / "conf" / group).glob("*.yaml"))


def _values(group: str, name: str) -> dict[str, Any]:
    own = yaml.safe_load((_ROOT / "conf" / group / f"{name}.yaml").read_text("utf-8"))
    inherited: dict[str, Any] = {}
    for parent in own.pop("defaults", ()):
        inherited |= _values(group, parent)
    return {**inherited, **own}


def _group_lines() -> Iterator[str]:
    for folder in sorted((_ROOT / "conf").iterdir()):
        if folder.name != "recipe" and (options := _options(folder.name)):
            yield f"| `{folder.name}=` | {_code(options)} |"


def _table(rows: list[Row]) -> str:
    lines = [f"| `{row.key}` | {row.kind} | {row.default} | {row.meaning} |" for row in rows]
    return "\n".join(["| Key | Type or choices | Default | Meaning |", "|---|---|---|---|", *lines])


def _section(row: Row) -> str:
    return row.key.partition(".")[0]


def _value(value: Any) -> str:
    plain = to_jsonable_python(value)
    if isinstance(plain, str) and re.fullmatch(r"\S+", plain):
        return plain
    return json.dumps(int(plain) if isinstance(plain, float) and plain.is_integer() else plain)


def _code(names: Iterable[Any]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 100, subsequent_indent=indent, break_on_hyphens=False)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
