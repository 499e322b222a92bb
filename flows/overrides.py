"""Hydra's command line into plain settings."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_dir
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

import conf
from components.errors import RollforgeError
from components.settings import suggest

CONF = Path(conf.__file__).parent


def options(group: str) -> list[str]:
    return (
        sorted(path.stem for path in CONF.glob(f"{group}/*.yaml")) if group.isidentifier() else []
    )


def sweep(overrides: Sequence[str]) -> list[list[str]]:
    """The overrides of each job of a multirun."""
    (jobs,) = BasicSweeper.split_arguments([_parse(text) for text in overrides], None)
    return jobs


def load(config_name: str, overrides: Sequence[str]) -> dict[str, Any]:
    """Hydra is told to accept any key: the typed config knows them all, and refuses the rest."""
    with_groups = config_name == "config"
    arguments, recipe = [], None
    for override in map(_parse, overrides):
        key, text = override.key_or_group, str(override.input_line)
        if override.is_sweep_override():
            raise RollforgeError(f"{text}: add --multirun to sweep, or quote a value with a comma")
        if override.is_delete():
            arguments.append(text)
        elif with_groups and (known := options(key)):
            if (choice := str(override.value())) not in known:
                raise RollforgeError(f"{text}: unknown {key}; {suggest(choice, known)}")
            recipe = choice if key == "recipe" else recipe
            arguments.append(f"{'+' * (key == 'recipe')}{key}={choice}")
        else:
            arguments.append(f"++{text.lstrip('+')}")
    if with_groups and recipe is None:
        raise RollforgeError(f"name a recipe with +recipe=NAME: {', '.join(options('recipe'))}")
    try:
        with initialize_config_dir(str(CONF), version_base="1.3"):
            values: Any = OmegaConf.to_container(compose(config_name, arguments), resolve=True)
    except (HydraException, OmegaConfBaseException) as error:
        raise RollforgeError(" ".join(str(error).split())) from error
    return values | {"recipe": recipe} if with_groups else values


def _parse(text: str) -> Override:
    """A path with a space, a bracket or an accent needs no quotes of Hydra's inside the shell's."""
    key, equals, value = text.partition("=")
    quoted = value.replace("'", "\\'")
    for attempt in [text] + [f"{key}='{quoted}'"] * (bool(equals) and value[:1] not in "[{"):
        try:
            return OverridesParser.create().parse_overrides([attempt])[0]
        except HydraException:
            continue
    raise RollforgeError(f"{text}: cannot read this argument; write key=value")
