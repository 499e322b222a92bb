"""Functions and envs that were passed to the Python API, and that no file can be imported for.

Each is an attribute of this module, so that a `_target_` can name it like any other code. Its name
ends with a digest of its definition, which is what a cache key needs; see tasks/runtime/inline.py.
"""

from typing import Any

registered: dict[str, Any] = {}


def is_registered(target: object) -> bool:
    module, _, name = str(target).rpartition(".")
    return module == __name__ and name in registered


def __getattr__(name: str) -> Any:
    if name not in registered:
        raise AttributeError(
            "it was defined in a notebook or a script, and exists only in a process that has "
            "passed it to rollforge.train. To use it anywhere else, move it to a module"
        )
    return registered[name]
