"""Calls into the optional libraries that adapters wrap, with errors that name the setting."""

import importlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from components.common.errors import RollforgeError
from components.types import Problem

_DRAWS = 20


def require(module: str, extra: str, setting: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise RollforgeError(
            f"{setting} needs the extra: pip install -e '.[{extra}]' ({error})"
        ) from error


@contextmanager
def blamed_on(setting: str) -> Iterator[None]:
    """A library may raise anything for a bad name or option."""
    try:
        yield
    except RollforgeError:
        raise
    except Exception as error:
        raise RollforgeError(f"{setting}: {type(error).__name__}: {error}") from error


def draw_until_it_works(draw: Callable[[], Problem], setting: str) -> Problem:
    """Some generators give up or crash on a few seeds. That must not end a run."""
    for _ in range(_DRAWS - 1):
        try:
            return draw()
        except RollforgeError:
            raise
        except Exception:
            continue
    with blamed_on(f"{setting} made no problem in {_DRAWS} tries"):
        return draw()
