"""Turns Hydra's `key=value` arguments and YAML files into plain dictionaries."""

import re
from collections.abc import Sequence
from copy import deepcopy
from functools import lru_cache
from itertools import pairwise, product
from typing import Any

from hydra import compose, initialize_config_dir
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from components.common.errors import RollforgeError
from components.common.settings import flattened, suggest
from flows.cli.config_dirs import CONF, check_readable, options, own_folders, search_path

Values = dict[str, Any]

# The values of these keys are names and paths, which Hydra must take exactly as they were typed.
_TEXT_KEYS = (
    *("home", "run.name", "source", "bank", "input", "resume_from", "start_from", "replay_of"),
    *("model.path", "model.revision", "host", "read.tokenizer", "to", "system"),
    *("teacher.source", "teacher.tokenizer", "show", "delete"),
    *("env.tasks", "env.data", "env.validation_data", "env.test_data"),
    *("env.id", "env.system_prompt", "env.mcp"),
)
_TEXT_ENDINGS = (".criteria", ".url", "endpoint.model", ".model.path")
# A word keeps the spaces after it, and those inside its quotes or brackets.
_WORD = re.compile(r"""(?:(?<!\w)'[^']*'|"[^"]*"|\[[^]]*]|\{[^}]*}|\S)+\s*""")
_STARTS_PROSE = re.compile(r"""[+\w.]*(system|system_prompt|criteria)=[^'"]""")
_STARTS_ARGUMENT = re.compile(r"""['"]?(~\w|-m\s*$|--multirun|--config-dir=|\+*[A-Za-z_][\w.]*=)""")


def sweep(arguments: Sequence[str]) -> list[list[str]]:
    """The arguments of each job of a multirun."""
    choices = []
    for text, override in zip(arguments, map(_parse, arguments), strict=True):
        if not override.is_sweep_override():
            choices.append([text])
        elif override.is_choice_sweep() or override.is_range_sweep():
            key = override.get_key_element()
            choices.append([f"{key}={value}" for value in override.sweep_string_iterator()])
        else:
            raise RollforgeError("cannot sweep over that; list the values, as in seed=0,1")
    return [list(job) for job in product(*choices)]


def load(config_name: str, arguments: Sequence[str], groups: Sequence[str]) -> Values:
    """The settings of a command that takes no recipe, and only these config `groups`."""
    return resolved(composed(config_name, arguments, groups))


def composed(
    config_name: str,
    arguments: Sequence[str],
    groups: Sequence[str] | None = None,
    recipes: Sequence[str] = (),
) -> Values:
    """Merges the groups, then the `recipes`, then the arguments. Nothing is interpolated."""
    given = [_for_hydra(_parse(_as_text(text)), config_name, groups) for text in arguments]
    for recipe in recipes:
        _for_hydra(_parse(_as_text(f"+recipe={recipe}")), config_name, groups)
    given += [f"+recipe=[{','.join(map(quoted, recipes))}]"] if recipes else []
    # Composing is slow, and a command does it more than once. Only the user's files can change.
    compose_once = _compose if own_folders else _compose_cached
    return deepcopy(compose_once(config_name, tuple(given)))


def resolved(values: Values) -> Values:
    try:
        plain: Any = OmegaConf.to_container(OmegaConf.create(values), resolve=True)
    except OmegaConfBaseException as error:
        raise RollforgeError(" ".join(str(error).split())) from error
    return dict(plain)


def split_typed(items: Sequence[str]) -> list[str]:
    """The arguments in a form's items, each of which may hold several, as a command line does.

    A space ends an argument only before another key, so a path needs no quotes. A prompt that
    has no quotes takes the rest of its item.
    """
    arguments: list[str] = []
    for item in filter(None, map(str.strip, items)):
        words = _WORD.findall(item)
        starts = [at for at, word in enumerate(words) if not at or _STARTS_ARGUMENT.match(word)]
        prose = [at for at in starts if _STARTS_PROSE.match(words[at])]
        starts = [at for at in starts if not prose or at <= prose[0]]
        for start, end in pairwise([*starts, len(words)]):
            text = "".join(words[start:end]).strip()
            arguments += [text[1:-1] if text[0] in "'\"" and text[0] == text[-1] else text]
    return arguments


def key_of(argument: str) -> str:
    return argument.lstrip("+").partition("=")[0]


def given_keys(arguments: Sequence[str]) -> dict[str, str]:
    """Each dotted key that the arguments set, with the argument that sets it."""
    given: dict[str, str] = {}
    for text in arguments:
        override = _parse(_as_text(text))
        if not (override.is_delete() or override.is_sweep_override()):
            given |= dict.fromkeys(flattened({override.key_or_group: override.value()}), text)
    return given


def _compose(config_name: str, arguments: tuple[str, ...]) -> Values:
    try:
        with search_path() as folders, initialize_config_dir(str(CONF), version_base="1.3"):
            paths = ",".join(quoted(f"file://{folder}") for folder in folders)
            config = compose(config_name, [*arguments, f"hydra.searchpath=[{paths}]"])
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        raise RollforgeError(" ".join(str(error).split())) from error
    values: Any = OmegaConf.to_container(config)
    return dict(values)


_compose_cached = lru_cache(maxsize=16)(_compose)


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _for_hydra(override: Override, config_name: str, groups: Sequence[str] | None) -> str:
    """Tells Hydra to accept any key, because the typed config is what refuses unknown ones."""
    key, text = override.key_or_group, str(override.input_line)
    if override.is_sweep_override():
        raise RollforgeError(f"{text}: add --multirun to sweep, or quote a value with a comma")
    if key.startswith("hydra"):
        raise RollforgeError(f"{text}: Hydra's own settings are not used; see home= and run.name=")
    if override.is_delete():
        return text
    if not (known := options(key)) or isinstance(override.value(), dict):
        return f"++{text.lstrip('+')}"
    if groups is not None and key not in groups:
        raise RollforgeError(f"{text}: this command takes no {key}")
    if (choice := str(override.value())) not in known:
        raise RollforgeError(f"{text}: unknown {key}; {suggest(choice, known)}")
    check_readable(key, choice)
    is_new = key == "recipe" or config_name == "command"  # It has no defaults to replace.
    return f"{'+' * is_new}{key}={choice}"


def _as_text(text: str) -> str:
    """Left to Hydra, the name 1.10 would become 1.1, and a path with a space an error."""
    key, _, value = text.partition("=")
    own = re.sub(r"^\+*(phases\.\w+\.)?", "", key)
    is_text = own in _TEXT_KEYS or own.endswith(_TEXT_ENDINGS)
    is_text = is_text or (own == "teacher" and not value.startswith("{"))
    is_list = (
        own in ("input", "env.mcp", "delete") and value.startswith("[") and value.endswith("]")
    )
    if is_list and own == "delete":
        names = [name.strip().strip("'\"") for name in value[1:-1].split(",")]
        return f"{key}=[{','.join(map(quoted, names))}]"
    if not is_text or is_list or value == "null" or value.startswith(("'", '"')):
        return text
    if not value:
        raise RollforgeError(f"{text}: the value is empty")
    return f"{key}={quoted(value)}"


def _parse(text: str) -> Override:
    for attempt in (text, _as_text(text)):
        try:
            return OverridesParser.create().parse_overrides([attempt])[0]
        except HydraException:
            continue
    raise RollforgeError(f"{text}: cannot read this argument; write key=value")
