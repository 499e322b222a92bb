"""Digests of the code and the libraries that a stage depends on."""

import ast
import importlib.metadata
import importlib.util
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from components.common.errors import RollforgeError
from components.common.targets import Section, build, modules_of, sections_in
from components.envs.base import BaseEnv
from components.io.files import file_digest, json_digest
from components.judges import YesNoJudge
from components.models.source import identify, locate

_OURS = ("components", "tasks", "flows")
_LIBRARIES = ("numpy", "peft", "polars", "tokenizers", "torch", "transformers", "trl")


@cache
def library_versions() -> dict[str, str]:
    return {name: importlib.metadata.version(name) for name in _LIBRARIES}


def section_modules(section: Section | None) -> list[str]:
    """Those that it names, and those that an env loads by other means."""
    made = build(section) if section else None
    return [*modules_of(section), *(made.modules() if isinstance(made, BaseEnv) else [])]


def section_digest(section: Section | None) -> str:
    """Of the code that a section names, of an env's files, and of a judge's own model."""
    made = build(section) if section else None
    files = made.files() if isinstance(made, BaseEnv) else []
    parts = [code_digest(*section_modules(section)), [*map(input_digest, files)]]
    judges = [
        build(found)
        for found in sections_in(section)
        if "questions" in found and found.get("model")
    ]
    for model in (judge.model for judge in judges if isinstance(judge, YesNoJudge) and judge.model):
        found = locate(str(model.path), model.revision, "judge.model.path")
        parts.append(
            json_digest(
                [identify(str(model.path), *found), code_digest("components.sampling.frozen")]
            )
        )
    return json_digest(parts)


def input_digest(path: Path) -> str:
    try:
        return file_digest(path)
    except OSError as error:
        raise RollforgeError(f"{path}: cannot read the file: {error.strerror}") from error


def code_digest(*modules: str) -> str:
    """Covers `modules` and what they import, at any depth, from components, their own package or,
    for a user's module, the user's other files.

    A task's module counts, but not the other tasks that it imports: those track and display.
    """
    return json_digest(_digests(modules))


def users_digest(section: Section | None) -> str:
    """Of the code that a section names, less ours. An upgrade does not change it."""
    found = _digests(section_modules(section))
    return json_digest({m: digest for m, digest in found.items() if m.split(".")[0] not in _OURS})


def _digests(modules: Sequence[str]) -> dict[str, str]:
    digests: dict[str, str] = {}
    pending = list(modules)
    while pending:
        name = pending.pop()
        if name not in digests and (source := _read(name)):
            digests[name], imports = source
            followed = {"components", name.partition(".")[0]} - {"tasks"}
            pending += [module for module in imports if module.partition(".")[0] in followed]
            pending += filter(_is_users, imports) if _is_users(name) else ()
    return digests


@cache
def _is_users(module: str) -> bool:
    """Whether it is neither ours nor installed."""
    top = module.partition(".")[0]
    if top in (*_OURS, "__main__", *sys.stdlib_module_names):
        return False
    path = _find(module)
    return path is not None and {"site-packages", "dist-packages"}.isdisjoint(path.parts)


@cache
def _read(module: str) -> tuple[str, tuple[str, ...]] | None:
    """A module's digest and imports. Cached, so that it stays that of the code which is running."""
    path = _find(module)
    if path is None:
        return None
    tree = ast.parse(path.read_bytes())
    for node in ast.walk(tree):  # Comments, docstrings and layout change no result.
        documented = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
        if isinstance(node, documented) and ast.get_docstring(node) is not None:
            del node.body[0]
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    return json_digest(ast.unparse(tree)), tuple(_imports(tree, package))


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield base
            yield from (f"{base}.{alias.name}" for alias in node.names)


def _find(module: str) -> Path | None:
    """Without importing it, which for most of ours would import torch."""
    top, *rest = module.split(".")
    spec = importlib.util.find_spec(top)
    if spec is None:
        return None
    if spec.submodule_search_locations is None:
        paths = [] if rest else [Path(spec.origin or "")]
    else:
        stems = [Path(folder, *rest) for folder in spec.submodule_search_locations]
        paths = [path for s in stems for path in (s / "__init__.py", s.with_suffix(".py"))]
    return next((path for path in paths if path.suffix == ".py" and path.is_file()), None)
