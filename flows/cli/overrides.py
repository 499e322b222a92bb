"""Hydra's command line into plain settings."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_dir
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

import conf
from components.common.errors import RollforgeError
from components.common.settings import suggest
from components.io.text_files import user_path

CONF = Path(conf.__file__).parent
own_folders: list[Path] = []  # From --config-dir.

_TEXT_KEYS = (
    *("home", "run.name", "source", "bank", "input", "resume_from", "start_from"),
    *(
        "model.path",
        "model.revision",
        "env.tasks",
        "env.data",
        "env.id",
        "env.system_prompt",
        "host",
        "read.tokenizer",
    ),
)
_TEXT_ENDINGS = (".criteria", ".url", "endpoint.model", ".model.path")


def use_folders(names: Sequence[str]) -> None:
    """A `_target_` may lie in one of them, or in the working folder. Ours are found first."""
    own_folders[:] = [user_path(name).resolve() for name in names]
    for name, folder in zip(names, own_folders, strict=True):
        if not folder.is_dir():
            raise RollforgeError(f"--config-dir {name}: no such folder")
        if twice := [f for f in folder.glob("*/*.yaml") if (CONF / f.relative_to(folder)).exists()]:
            raise RollforgeError(f"{twice[0]}: rollforge has a file of that name; rename yours")
    sys.path += [path for path in map(str, [*own_folders, Path.cwd()]) if path not in sys.path]


def options(group: str) -> list[str]:
    folders = [CONF, *own_folders] if group.isidentifier() and (CONF / group).is_dir() else []
    return sorted({path.stem for folder in folders for path in folder.glob(f"{group}/*.yaml")})


def sweep(overrides: Sequence[str]) -> list[list[str]]:
    """The overrides of each job of a multirun."""
    swept = [override for override in map(_parse, overrides) if override.is_sweep_override()]
    fixed = [text for text in overrides if not _parse(text).is_sweep_override()]
    try:
        (jobs,) = BasicSweeper.split_arguments(swept, None)
    except HydraException as error:
        raise RollforgeError("cannot sweep over that; list the values, as in seed=0,1") from error
    return [[*fixed, *job] for job in jobs]


def load(
    config_name: str, overrides: Sequence[str], groups: Sequence[str] | None = None
) -> dict[str, Any]:
    """`groups` are those that the command takes. None means all, and a recipe is then required."""
    arguments = [_for_hydra(_parse(_as_text(text)), config_name, groups) for text in overrides]
    recipes = [text.partition("=")[2] for text in arguments if text.startswith("+recipe=")]
    if groups is None and len(recipes) != 1:
        raise RollforgeError(f"name one recipe with +recipe=NAME: {', '.join(options('recipe'))}")
    if own_folders:
        quoted = (QuotedString(f"file://{f}", Quote.single).with_quotes() for f in own_folders)
        arguments.append(f"hydra.searchpath=[{','.join(quoted)}]")
    try:
        with initialize_config_dir(str(CONF), version_base="1.3"):
            values: Any = OmegaConf.to_container(compose(config_name, arguments), resolve=True)
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        raise RollforgeError(" ".join(str(error).split())) from error
    return values | {"recipe": recipes[0]} if recipes else values


def _for_hydra(override: Override, config_name: str, groups: Sequence[str] | None) -> str:
    """Hydra is told to accept any key: the typed config knows them all, and refuses the rest."""
    key, text = override.key_or_group, str(override.input_line)
    if override.is_sweep_override():
        raise RollforgeError(f"{text}: add --multirun to sweep, or quote a value with a comma")
    if key.startswith("hydra"):
        raise RollforgeError(f"{text}: Hydra's own settings are not used; see home= and run.name=")
    if override.is_delete():
        return text
    if not (known := options(key)):
        return f"++{text.lstrip('+')}"
    if groups is not None and key not in groups:
        raise RollforgeError(f"{text}: this command takes no {key}")
    if (choice := str(override.value())) not in known:
        raise RollforgeError(f"{text}: unknown {key}; {suggest(choice, known)}")
    is_new = key == "recipe" or config_name == "command"  # It has no defaults to replace.
    return f"{'+' * is_new}{key}={choice}"


def _as_text(text: str) -> str:
    """Left to Hydra, the name 1.10 would become 1.1, and a path with a space an error."""
    key, _, value = text.partition("=")
    is_text = key.lstrip("+") in _TEXT_KEYS or key.endswith(_TEXT_ENDINGS)
    is_list = key == "input" and value.startswith("[") and value.endswith("]")
    if not is_text or is_list or value == "null" or value.startswith(("'", '"')):
        return text
    if not value:
        raise RollforgeError(f"{text}: the value is empty")
    return f"{key}={QuotedString(value, Quote.single).with_quotes()}"


def _parse(text: str) -> Override:
    for attempt in (text, _as_text(text)):
        try:
            return OverridesParser.create().parse_overrides([attempt])[0]
        except HydraException:
            continue
    raise RollforgeError(f"{text}: cannot read this argument; write key=value")
