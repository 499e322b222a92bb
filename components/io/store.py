"""Stores artifacts atomically, each in a folder that is named by the hash of its contents."""

import re
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import ValidationError

from components.io.files import (
    DamagedFile,
    file_digest,
    flush,
    follow_umask,
    json_digest,
    read_json,
    write_json,
)
from components.types import Artifact

MANIFEST = "artifact.json"

# A file of a home that is named by its contents: an artifact, or rows that were passed from Python.
_IN_A_HOME = re.compile(r"/.*/(store/\w+/[0-9a-f]{64}(?:/.*)?|inputs/[0-9a-f]{16}\.jsonl)")


class Store:
    """An artifact is the folder `<root>/<kind>/<digest>`, which is either complete or absent."""

    def __init__(self, root: Path, mark: Callable[[Artifact], None] = lambda _: None) -> None:
        """`mark` is called under the lock with each artifact that is put, to record its user."""
        self.root, self.mark = root, mark
        self._scratch = root / "scratch"
        self.lock = FileLock(root / "lock")  # It is held to add or remove an artifact.

    def path(self, artifact: Artifact) -> Path:
        return self.root / artifact.kind / artifact.digest

    def put(
        self,
        kind: str,
        parents: Sequence[Artifact],
        write: Callable[[Path], object],
        info: dict[str, Any] | None = None,
        claim: Callable[[Artifact], None] | None = None,
    ) -> Artifact:
        """Stores the files that `write` puts in the folder it is given. `write` may add to `info`.

        `claim` is called under the store's lock, so it can record the artifact before another
        process prunes it.
        """
        with self.scratch_folder() as folder:
            write(folder)
            digests = tuple(parent.digest for parent in parents)
            paths = sorted(path for path in folder.rglob("*") if path.is_file())
            files = {path.relative_to(folder).as_posix(): file_digest(path) for path in paths}
            digest = json_digest([kind, digests, files])
            artifact = Artifact(digest=digest, kind=kind, parents=digests, info=info or {})
            write_json(folder / MANIFEST, artifact.model_dump() | {"files": files})
            follow_umask(folder)
            for name in files:
                flush(folder / name)
            flush(folder)
            target = self.path(artifact)
            target.parent.mkdir(exist_ok=True)
            with self.lock:
                if not self.is_whole(artifact):
                    self.remove(target)
                    folder.rename(target)
                    flush(target.parent)
                self.mark(artifact)
                if claim:
                    claim(artifact)
        return artifact

    def put_json(self, kind: str, parents: Sequence[Artifact], content: dict[str, Any]) -> Artifact:
        """Stores `content` as the artifact's only file, `<kind>.json`, and as its `info`."""
        return self.put(kind, parents, lambda f: write_json(f / f"{kind}.json", content), content)

    def is_whole(self, artifact: Artifact) -> bool:
        """Says whether all of the artifact's files are unchanged. Extra files are ignored."""
        folder = self.path(artifact)
        try:
            files = {
                name: file_digest(folder / name) for name in read_json(folder / MANIFEST)["files"]
            }
        except (DamagedFile, OSError, KeyError):
            return False
        return artifact.digest == json_digest([artifact.kind, artifact.parents, files])

    def find(self, digest: str) -> Artifact | None:
        """Returns the artifact with this digest, even if its files were pruned."""
        for manifest in self.root.glob(f"*/{digest}/{MANIFEST}"):
            with suppress(DamagedFile):
                return read_manifest(manifest.parent)
        return None

    def folders(self) -> list[Path]:
        """The folder of every artifact, including those that were pruned."""
        return [path for path in self.root.glob("*/*/") if path.parent != self._scratch]

    def is_pruned(self, folder: Path) -> bool:
        return folder.parent == self.root / "pruned"

    def prune(self, folder: Path) -> None:
        """Deletes an artifact's files, but keeps its manifest so that lineage stays complete."""
        record = self.root / "pruned" / folder.name
        with suppress(OSError):  # A damaged artifact, or a full disk, must not stop the pruning.
            record.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / MANIFEST, record / MANIFEST)
        self.remove(folder)

    def remove(self, folder: Path) -> None:
        """It is gone at once, and whole. This writes no block, so it works on a full disk."""
        if folder.exists():
            with self._scratch_path() as trash:
                folder.rename(trash)

    def clear_scratch(self) -> None:
        """Removes the scratch folders that killed processes left behind."""
        with self.lock:
            for path in self._scratch.glob("*.lock"):
                try:
                    with FileLock(path, timeout=0):
                        shutil.rmtree(path.with_suffix(""), ignore_errors=True)
                except Timeout:
                    continue
                path.unlink(missing_ok=True)

    @contextmanager
    def scratch_folder(self) -> Iterator[Path]:
        """Yields a temporary folder. After a kill, the next command removes it."""
        with self._scratch_path() as folder:
            folder.mkdir()
            yield folder

    @contextmanager
    def _scratch_path(self) -> Iterator[Path]:
        folder = self._scratch / uuid.uuid4().hex
        self._scratch.mkdir(parents=True, exist_ok=True)
        in_use = FileLock(folder.with_suffix(".lock"))
        with self.lock:
            in_use.acquire()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            in_use.release()
            folder.with_suffix(".lock").unlink(missing_ok=True)


def rebased(value: Any, home: Path | None) -> Any:
    """JSON data in which a path into another home leads into this one, if this has that file too.

    With no `home`, such paths are made relative, so that the data is the same wherever its home is.
    """
    if isinstance(value, dict):
        return {key: rebased(member, home) for key, member in value.items()}
    if isinstance(value, list):
        return [rebased(member, home) for member in value]
    if not (isinstance(value, str) and (found := _IN_A_HOME.fullmatch(value))):
        return value
    if home is None:
        return found[1]
    return str(home / found[1]) if (home / found[1]).exists() else value


def read_manifest(folder: Path) -> Artifact:
    try:
        return Artifact(**read_json(folder / MANIFEST))
    except ValidationError as error:
        raise DamagedFile(f"{folder / MANIFEST}: damaged") from error
