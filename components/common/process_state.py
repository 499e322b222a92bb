"""Finds out from a function's bytecode whether it can share the process with other threads.

Waiting for an error would not do: rewards often catch every exception and return 0, and two
threads that both redirect `sys.stdout` or seed the global `random` raise nothing at all.
"""

import dis
import inspect
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, Literal

Need = Literal["the main thread", "the process to itself"]

_NEEDS: dict[str, Need] = {
    **dict.fromkeys(("signal.signal", "signal.alarm", "signal.setitimer"), "the main thread"),
    "math_verify": "the main thread",
    **dict.fromkeys(
        (
            *("contextlib.redirect_stdout", "contextlib.redirect_stderr", "sys.stdout="),
            *("os.chdir", "posix.chdir", "contextlib.chdir", "random.seed", "torch.manual_seed"),
        ),
        "the process to itself",
    ),
}
_OURS = [f"{Path(__file__).parents[2] / name}/" for name in ("components", "tasks", "flows")]
_NOT_THE_USERS = (*_OURS, sysconfig.get_path("stdlib"), "<frozen", "<string>")


def need_of(function: Any) -> tuple[Need, str] | None:
    """What the function, or the user's code that it reaches, needs, and the name that shows it."""
    used = sorted(set(_names_used(function, set(), [])) & _NEEDS.keys())
    return min(((_NEEDS[name], name) for name in used), default=None)


def is_users_file(path: str) -> bool:
    is_compiled = path.endswith((".pyx", ".pxi", ".pxd"))  # Cython's frames have relative paths.
    return not is_compiled and "-packages" not in path and not path.startswith(_NOT_THE_USERS)


def users_lines(error: BaseException) -> str:
    """The part of an error's traceback that is in the user's own files, if there is any."""
    frames = traceback.extract_tb(error.__traceback__)
    return "".join(traceback.format_list([f for f in frames if is_users_file(f.filename)]))


def _names_used(value: Any, seen: set[Any], attributes: list[str]) -> Iterator[str]:
    """`attributes` are the names in the caller's code, which it may look up on `value`."""
    if isinstance(value, ModuleType):
        yield value.__name__.partition(".")[0]
    elif inspect.isroutine(value) or isinstance(value, type):  # As in `from signal import alarm`.
        module = str(getattr(value, "__module__", "")).lstrip("_")
        yield from (module.partition(".")[0], f"{module}.{getattr(value, '__name__', '')}")
    if isinstance(value, FunctionType):
        if value not in seen:
            seen.add(value)
            yield from _in_function(value, seen)
        return
    if inspect.ismethod(value):
        seen.add(type(value.__self__))
        yield from _names_used(value.__func__, seen, attributes)
    elif isinstance(value, partial):
        yield from _names_used(value.func, seen, attributes)
    else:
        owner = value if isinstance(value, type | ModuleType) else type(value)
        for name in (*attributes, "__init__", "__call__", "__enter__"):
            member = inspect.getattr_static(owner, name, None)
            if isinstance(member := _plain(member), FunctionType) and _is_users(member):
                seen.update([owner] if isinstance(owner, type) else [])
                yield from _names_used(member, seen, attributes)


def _in_function(function: FunctionType, seen: set[Any]) -> Iterator[str]:
    """A library's function is not read, but a user's function that it wraps is."""
    codes = list(with_inner(function.__code__)) if _is_users(function) else []
    names = [name for code in codes for name in code.co_names]
    for code in codes:
        yield from (name for name in code.co_names if name == "math_verify")
        for first, second in pairwise(dis.get_instructions(code)):
            if isinstance(first.argval, str) and isinstance(second.argval, str):
                yield f"{first.argval}.{second.argval}" + "=" * (second.opname == "STORE_ATTR")
    reached = [function.__globals__[name] for name in names if name in function.__globals__]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The cell is still empty.
            reached.append(cell.cell_contents)
    reached += [kind for kind in seen if isinstance(kind, type)]  # For calls on `self`.
    for value in reached:
        yield from _names_used(value, seen, names)


def _plain(member: Any) -> Any:
    return member.__func__ if isinstance(member, staticmethod | classmethod) else member


def _is_users(function: FunctionType) -> bool:
    return is_users_file(function.__code__.co_filename)


def with_inner(code: CodeType) -> Iterator[CodeType]:
    """Yields `code`, and then that of the functions and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from with_inner(constant)
