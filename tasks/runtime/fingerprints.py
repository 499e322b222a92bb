"""What a value depends on: its settings, the code behind it, and the files that it names."""

import inspect
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from components.common import inline
from components.common.errors import RollforgeError
from components.common.settings import Settings
from components.common.targets import Section, resolve
from components.envs.base import BaseEnv
from components.io.files import file_digest, json_digest
from components.judges import YesNoJudge
from components.models.source import identify, locate
from components.types import Artifact
from tasks.runtime.code import OUR_PACKAGES, code_digests, library_versions

_NAMED = 3  # When more inputs of one kind than this have changed, they are counted and not named.


class Fingerprint:
    """The fingerprint of a task's arguments is its cache key."""

    def __init__(self, value: Any) -> None:
        self.modules: list[str] = []  # The code that the value names directly.
        self.files: dict[str, str] = {}  # A digest for each path.
        self.settings = json_digest(self._plain(value))
        self.code = code_digests(self.modules)

    def digest(self) -> str:
        return json_digest([self.settings, self.code, [*self.files.values()], library_versions()])

    def parts(self) -> dict[str, Any]:
        """The form in which a run's record keeps it, so that `what_changed` can name a part."""
        code = {name: digest[:16] for name, digest in sorted(self.code.items()) if digest}
        libraries = library_versions()
        return {
            "settings": self.settings,
            "code": code,
            "files": self.files,
            "libraries": libraries,
        }

    def users_code(self) -> dict[str, str]:
        """The digests of the code that is not ours, which an upgrade leaves as they are."""
        return {m: d for m, d in self.code.items() if m.partition(".")[0] not in OUR_PACKAGES}

    def _plain(self, value: Any) -> Any:
        """Returns the value as JSON data, and notes the code and the files that it comes across."""
        match value:
            case Artifact():
                return value.digest
            case Settings():
                return self._settings(value)
            case {"_target_": _}:
                return self._section(value)
            case dict():
                return {key: self._plain(member) for key, member in value.items()}
            case list() | tuple():
                return [self._plain(member) for member in value]
            case Path():
                self.files[str(value)] = input_digest(value)
                return str(value)
            case _ if inspect.isfunction(value):
                self.modules.append(f"{value.__module__}:{value.__name__}")
                return value.__name__
        return value

    def _section(self, section: Section) -> Any:
        target, settings = resolve(section)
        if inspect.isclass(target) and issubclass(target, Settings):
            fields = self._settings(target(**settings))
            # The name of a class that was passed from Python already stands for its defaults.
            return (
                section
                if inline.is_registered(section["_target_"])
                else [section["_target_"], fields]
            )
        # A reward may be an object or a closure that a library made, so its named module counts.
        module = str(section["_target_"]).replace(":", ".").rpartition(".")[0]
        self.modules += [module] * (module.partition(".")[0] not in OUR_PACKAGES)
        is_plain = inspect.isfunction(target) and module != inline.__name__
        return [self._plain(target) if is_plain else section["_target_"], self._plain(settings)]

    def _settings(self, value: Settings) -> dict[str, Any]:
        self.modules.append(f"{type(value).__module__}:{type(value).__name__}")
        if isinstance(value, BaseEnv):
            self.modules += value.modules()
        if callable(files := getattr(value, "files", None)):
            self._plain([Path(file) for file in files()])
        if isinstance(value, YesNoJudge) and value.model:
            path = str(value.model.path)
            found = locate(path, value.model.revision, "judge.model.path")
            self.files[path] = json_digest(identify(path, *found))
            self.modules.append("components.sampling.frozen")
        # A user's env or judge may have fields of any type, so pydantic turns those into JSON.
        plain = value.model_dump(mode="json", warnings=False, fallback=str)
        fields = {name: getattr(value, name) for name in value.cache_key_fields() if name in plain}
        return {
            name: self._plain(field if _holds_models(field) else plain[name])
            for name, field in fields.items()
        }


def artifacts_in(value: Any) -> Iterator[Artifact]:
    """Every artifact in a task's arguments, at any depth."""
    if isinstance(value, Artifact):
        yield value
    elif isinstance(value, Settings | dict):
        yield from artifacts_in([*dict(value).values()])
    elif isinstance(value, list | tuple):
        for member in value:
            yield from artifacts_in(member)


def what_changed(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """Names the inputs, other than settings, that differ between two runs' identities."""

    def differing(part: str) -> list[str]:
        old, new = before.get(part, {}), now[part]
        return [name for name in {**old, **new} if old.get(name) != new.get(name)]

    code = sorted({name.partition(":")[0] for name in differing("code")})
    changed = ["the code"] if len(code) > _NAMED else [f"the code of {name}" for name in code]
    files = differing("files") if "files" in before else []  # The first release listed none.
    changed += [f"{len(files)} files"] if len(files) > _NAMED else [f"the file {f}" for f in files]
    changed += [f"the version of {name}" for name in differing("libraries")]
    return changed + ["the base model"] * (before["base"] != now["base"])


def input_digest(path: Path) -> str:
    try:
        status = path.stat()
        return _digest(path.absolute(), status.st_size, status.st_ctime_ns)
    except OSError as error:
        raise RollforgeError(f"{path}: cannot read the file: {error.strerror}") from error


@lru_cache(maxsize=100_000)
def _digest(path: Path, _size: int, _changed_at: int) -> str:
    return file_digest(path)


def _holds_models(field: Any) -> bool:
    if isinstance(field, dict):
        field = [*field.values()]
    if isinstance(field, list | tuple):
        return any(map(_holds_models, field))
    return isinstance(field, Settings | Artifact)
