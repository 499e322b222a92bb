"""The only folder that a model's code can write to. The host treats its contents as untrusted."""

import os
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path, PurePosixPath
from typing import Self

_MAX_BYTES = 1_000_000
_SAFE = os.O_NOFOLLOW | os.O_NONBLOCK  # A link may point outside, and a pipe would never end.


class Folder:
    def __init__(self) -> None:
        self._private = Path(tempfile.mkdtemp(prefix="rollforge-"))
        self.path = self._private / "work"  # The private parent makes a chmod of it harmless.
        self.path.mkdir()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            shutil.rmtree(self._private)
        except (OSError, RecursionError):  # The code nested folders deeply or locked them.
            for command in (("chmod", "-R", "u+rwX"), ("rm", "-rf")):
                subprocess.run([*command, self._private], check=False, capture_output=True)

    def read(self, name: str) -> str:
        with os.fdopen(self._open(name, os.O_RDONLY), "rb") as file:
            data = file.read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise ValueError(f"{name} is over {_MAX_BYTES:,} bytes")
        try:
            return data.decode()
        except UnicodeDecodeError as error:
            raise ValueError(f"{name} is not UTF-8 text") from error

    def write(self, name: str, text: str) -> None:
        if len(data := text.encode()) > _MAX_BYTES:
            raise ValueError(f"{name} would be over {_MAX_BYTES:,} bytes")
        with os.fdopen(self._open(name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), "wb") as file:
            file.write(data)

    def _open(self, name: str, flags: int) -> int:
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts or not path.parts:
            raise ValueError(f"{name} is not a file in the working folder")
        opened = []
        try:
            opened.append(os.open(self.path, os.O_DIRECTORY))
            for part in path.parts[:-1]:
                opened.append(os.open(part, os.O_DIRECTORY | _SAFE, dir_fd=opened[-1]))
            file = os.open(path.name, flags | _SAFE, 0o644, dir_fd=opened[-1])
        except OSError as error:
            raise ValueError(f"cannot open {name}: {error.strerror}") from error
        finally:
            for descriptor in opened:
                os.close(descriptor)
        if not stat.S_ISREG(os.fstat(file).st_mode):
            os.close(file)
            raise ValueError(f"{name} is not a plain file")
        return file
