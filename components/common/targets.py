"""Checks and builds the config sections that name a class or a function with `_target_`."""

import inspect
import pkgutil
import typing
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from pydantic import create_model
from pydantic_core import PydanticCustomError

from components.common import inline
from components.common.process_state import users_lines
from components.common.settings import Settings

Section = dict[str, Any]


def build(section: Section) -> Any:
    """Returns an instance of the named class, or the named function with its settings bound."""
    target, settings = resolve(section)
    return target(**settings) if inspect.isclass(target) else partial(target, **settings)


def sections_in(value: Any) -> Iterator[Section]:
    """Yields the sections at any depth, since a judge may hold judges and an env may hold tools."""
    if isinstance(value, dict) and "_target_" in value:
        yield value
    if isinstance(value, dict | list | tuple):
        for member in value.values() if isinstance(value, dict) else value:
            yield from sections_in(member)


def resolve(section: Section) -> tuple[Any, Section]:
    settings = dict(section)
    name = settings.pop("_target_", None)
    try:
        return pkgutil.resolve_name(str(name)), settings
    except (ImportError, AttributeError, ValueError) as error:
        raise _bad_target(
            f"cannot import {name}: {error}\n{users_lines(error)}".rstrip()
        ) from error


def checked(kind: type[Settings] | None, section: Section) -> Section:
    """Validates the section and fills in its defaults, so a run's config records every setting."""
    target, settings = resolve(section)
    if kind is None and inspect.isfunction(target):
        schema = _parameters(target)
    elif kind and inspect.isclass(target) and issubclass(target, kind):
        schema = target
        if missing := sorted(target.__abstractmethods__):
            raise _bad_target(f"{section['_target_']} does not define {', '.join(missing)}")
    else:
        wanted = f"a subclass of {kind.__name__.removeprefix('Base')}" if kind else "a function"
        raise _bad_target(f"{section['_target_']} is not {wanted}")
    valid = schema(**settings)
    if inline.is_registered(section["_target_"]):  # Its defaults may be any Python objects.
        return section
    return {"_target_": section["_target_"], **valid.model_dump(mode="json")}


def named_function(given: Any) -> Section:
    """Accepts a function without settings, as `module.name` or as `{_target_: module.name}`."""
    section = given if isinstance(given, dict) else {"_target_": given}
    target, settings = resolve(section)
    if settings or not inspect.isfunction(target):
        raise _bad_target(f"{section['_target_']} must be a function, and takes no settings")
    return section


def named_callable(given: Any) -> Section:
    """Accepts anything that can be called, by its name or as a section with settings."""
    section = given if isinstance(given, dict) else {"_target_": given}
    if not callable(resolve(section)[0]):
        raise _bad_target(f"{section['_target_']} is not a function")
    return section


def _bad_target(cause: str) -> PydanticCustomError:
    return PydanticCustomError("key", "{cause}", {"key": "_target_", "cause": cause})


def _parameters(function: Callable[..., Any]) -> type[Settings]:
    """Builds a settings class from the function's parameters, except the first (the data)."""
    hints = typing.get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {
        p.name: (hints.get(p.name, Any), ... if p.default is p.empty else p.default)
        for p in list(inspect.signature(function).parameters.values())[1:]
    }
    return create_model(function.__name__, __base__=Settings, **fields)
