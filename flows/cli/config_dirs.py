"""The folders that config files come from: our `conf/`, and the user's `--config-dir`."""

import argparse
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

import conf
from components.common.errors import RollforgeError
from components.common.settings import flattened
from components.io.text_files import read_text, user_path
from flows.cli.user_modules import UserModules

CONF = Path(conf.__file__).parent
own_folders: list[Path] = []
_user_modules = UserModules()

PARSER = argparse.ArgumentParser(add_help=False)
PARSER.add_argument(
    "--config-dir",
    action="append",
    default=[],
    metavar="DIR",
    help="your own recipes, groups and modules",
)

_MAX_BYTES = 10_000_000
_PACKAGE = re.compile(r"(?m)^\s*#\s*@package\s+(\S+)")


def use(names: Sequence[str]) -> None:
    """A `_target_` may be in one of these folders, or in the working folder. Ours come first."""
    own_folders[:] = [user_path(name).resolve() for name in names]
    for name, folder in zip(names, own_folders, strict=True):
        if not folder.is_dir():
            raise RollforgeError(f"--config-dir {name}: no such folder")
    for (group, option), path in _own_files().items():
        if (CONF / group / f"{option}.yaml").exists():
            raise RollforgeError(f"{path}: rollforge has a file of that name; rename yours")
    _user_modules.import_from(own_folders)


def options(group: str) -> list[str]:
    """The names of a group's files. Empty if there is no such group."""
    ours = CONF.glob(f"{group}/*.yaml") if group.isidentifier() else ()
    return sorted({path.stem for path in ours} | {o for g, o in _own_files() if g == group})


@contextmanager
def search_path() -> Iterator[list[Path]]:
    """Gives the folders for Hydra to search. The first has a clean copy of the user's group files.

    Hydra reads only UTF-8 `.yaml` files, and sees `# @package` only on a file's very first lines.
    Where it misses that line, it files a recipe's settings under `recipe`, where none has effect.
    """
    with TemporaryDirectory() as folder:
        for (group, option), path in _own_files().items():
            copy = Path(folder, group, f"{option}.yaml")
            copy.parent.mkdir(exist_ok=True)
            try:
                text = _read(path)[0]
            except RollforgeError:
                continue  # `check_readable` reports this, if the file is chosen.
            package = _PACKAGE.findall(text)[:1] or ["_global_"] * (group == "recipe")
            copy.write_text("".join(f"# @package {name}\n" for name in package) + text, "utf-8")
        yield [Path(folder), *own_folders]


def check_readable(group: str, option: str) -> None:
    if path := _own_files().get((group, option)):
        _read(path)


def text_of(group: str, option: str) -> str:
    """Empty if the file cannot be read. Choosing it then says why."""
    with suppress(RollforgeError):
        path = _own_files().get((group, option), CONF / group / f"{option}.yaml")
        return read_text(path, _MAX_BYTES)
    return ""


def own_keys(recipe: str) -> dict[str, str]:
    """Each dotted key set by a user's recipe, or by one of theirs that it extends, and where."""
    if (path := _own_files().get(("recipe", recipe))) is None:
        return {}
    settings = _read(path)[1]
    keys: dict[str, str] = {}
    for entry in settings.pop("defaults", None) or ():
        if isinstance(entry, str):
            keys |= own_keys(entry) if entry != recipe else {}
        elif isinstance(entry, dict):
            keys |= {name.rpartition("/")[2]: f"{path}: {name}" for name in entry if entry[name]}
    return keys | {key: f"{path}: {key}" for key in flattened(settings)}


def _own_files() -> dict[tuple[str, str], Path]:
    """By group and option. If two folders have the same one, the first folder's is used."""
    groups = [folder.name for folder in CONF.iterdir() if any(folder.glob("*.yaml"))]
    return {
        (group, path.stem): path
        for folder in reversed(own_folders)
        for group in groups
        for path in sorted(folder.glob(f"{group}/*"), reverse=True)
        if path.suffix.lower() in (".yaml", ".yml")
    }


def _read(path: Path) -> tuple[str, dict[str, Any]]:
    text = read_text(path, _MAX_BYTES)
    try:
        settings = yaml.safe_load(text) or {}
    except yaml.YAMLError as error:
        cause = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise RollforgeError(f"{path}: not valid YAML: {cause}") from error
    if not isinstance(settings, dict):
        raise RollforgeError(f"{path}: a config file holds `key: value` lines")
    return text, settings
