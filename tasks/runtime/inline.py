"""Names Python objects, such as a notebook's reward functions, so that a config can hold them."""

import dis
import inspect
import pkgutil
import re
import sys
from argparse import Namespace
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from types import CodeType, SimpleNamespace
from typing import Any

import numpy as np
from pydantic import BaseModel, create_model

from components.common import inline
from components.common.process_state import with_inner
from components.io.files import json_digest
from tasks.runtime.code import code_digest, is_users

# By the digest of an object after a run: its digest before. A reward that counts its calls in a
# global has not been edited, and the same call must still carry on from its checkpoint.
_before_the_run: dict[str, str] = {}
_latest: deque[Any] = deque(maxlen=16)  # The objects that were passed most recently.


def target_of(value: Any) -> str:
    """Returns the `_target_` of a function, or of an env or its class."""
    if importable := _import_path(value):
        return importable
    own_name = re.sub(r"\W", "", getattr(value, "__name__", type(value).__name__), flags=re.ASCII)
    name = f"{own_name}_{_version(value)[:12]}"
    _latest.append(value)
    is_model = issubclass(value if isinstance(value, type) else type(value), BaseModel)
    inline.registered[name] = _as_class(value, name) if is_model else value
    return f"{inline.__name__}.{name}"


@contextmanager
def running_them() -> Iterator[None]:
    """What the objects change within this context does not count as an edit."""
    versions = [(value, _version(value)) for value in _latest]
    try:
        yield
    finally:
        for value, version in versions:
            _before_the_run.setdefault(_digest(value), version)


def _version(value: Any) -> str:
    digest = _digest(value)
    return _before_the_run.get(digest, digest)


def _as_class(model: Any, name: str) -> Any:
    """A subclass whose defaults are the values of `model`, if that is an instance."""
    kind: Any
    kind, values = (model, {}) if isinstance(model, type) else (type(model), dict(model))
    fields: Any = {
        k: (f.annotation, values[k]) for k, f in kind.model_fields.items() if k in values
    }
    return create_model(name, __base__=kind, __module__=inline.__name__, **fields)


def _import_path(value: Any) -> str | None:
    module, name = str(getattr(value, "__module__", None)), getattr(value, "__qualname__", None)
    with suppress(ImportError, AttributeError, ValueError):
        is_in_a_file = (
            module != "__main__" and name and hasattr(pkgutil.resolve_name(module), "__file__")
        )
        if is_in_a_file and pkgutil.resolve_name(f"{module}:{name}") is value:
            return f"{module}.{name}"
    return None


def _digest(value: Any) -> str:
    return json_digest(_described(value, {}))


def _described(value: Any, seen: dict[int, Any]) -> Any:
    """JSON data that changes when the value's code does, or any data that the code reaches."""
    if value is None or isinstance(value, str | bytes | int | float):
        return repr(value)
    if id(value) in seen:
        return "seen"
    seen[id(value)] = value  # Holding it keeps its id from being used again.
    each = partial(_described, seen=seen)
    if inspect.ismodule(value):
        return _module_digests(value.__name__)
    if path := _import_path(value):
        return [path, _file_digest(value.__module__)]
    match value:
        case dict():
            return [[each(key), each(member)] for key, member in list(value.items())]
        case list() | tuple():
            return [each(member) for member in value]
        case set() | frozenset():
            return sorted(map(repr, value))
        case CodeType():
            return [value.co_code.hex(), value.co_names, value.co_varnames, each(value.co_consts)]
        case re.Pattern():
            return each([value.pattern, value.flags])
        case partial():
            return each([value.func, value.args, value.keywords])
        case staticmethod() | classmethod():
            return each(value.__func__)
        case property():
            return each(value.fget)
        case cached_property():
            return each(value.func)
        case type():
            own = {
                k: v for k, v in vars(value).items() if not re.match("__pyd|_abc|__sig|__first", k)
            }
            defaults = {k: f.default for k, f in getattr(value, "model_fields", {}).items()}
            return each([value.__bases__, own, defaults])
        case BaseModel():
            return each(
                [type(value), {key: getattr(value, key) for key in type(value).model_fields}]
            )
    if inspect.ismethod(value):
        return each([value.__func__, value.__self__])
    if inspect.isfunction(value):
        codes = list(with_inner(value.__code__))
        names = [name for code in codes for name in code.co_names]
        used = {name: value.__globals__[name] for name in names if name in value.__globals__}
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        imported = [_file_digest(module) for module in _imported_by(codes)]
        parts = [value.__code__, value.__defaults__, value.__kwdefaults__, vars(value)]
        return each([parts, cells, used, imported])
    return each([type(value), _state(value)])


def _state(value: Any) -> Any:
    """Of a library's object, such as a client or a model, only its plain settings count."""
    if hasattr(value, "__wrapped__"):
        return value.__wrapped__
    state = getattr(value, "__dict__", None)
    module = type(value).__module__
    if module == "__main__" or is_users(module) or isinstance(value, Namespace | SimpleNamespace):
        return [state, [getattr(value, name, None) for name in getattr(value, "__slots__", ())]]
    if hasattr(value, "__array__"):  # An array or a table, whose repr would skip rows.
        with suppress(TypeError, RuntimeError):
            return json_digest(repr(np.asarray(value).tolist()))
    if not state:
        return re.sub("0x[0-9a-f]+", "", repr(value))
    return {k: v for k, v in state.items() if isinstance(v, str | int | float)}


def _imported_by(codes: list[CodeType]) -> list[str]:
    instructions = (one for code in codes for one in dis.get_instructions(code))
    return [one.argval for one in instructions if one.opname == "IMPORT_NAME"]


def _module_digests(name: str) -> list[str | None]:
    """A user's package stands for its imported submodules too."""
    inner = [m for m in sorted(sys.modules) if m.startswith(f"{name}.")] if is_users(name) else []
    return [name, *map(_file_digest, [name, *inner])]


def _file_digest(module: str) -> str | None:
    return (
        code_digest(module)
        if (module and is_users(module)) or module.startswith("components.")
        else None
    )
