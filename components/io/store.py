"""Atomic, content-addressed artifacts."""

import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import ValidationError

from components.io.files import DamagedFile, file_digest, flush, json_digest, read_json, write_json
from components.types import Artifact

MANIFEST = "artifact.json"


class Store:
    """An artifact is the folder `<root>/<kind>/<digest>`, which appears whole or not at all."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._scratch = root / "scratch"
        self.lock = FileLock(root / "lock")  # Held while artifacts appear or go.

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
        """Store what `write` puts in a folder. `claim` runs before anyone can prune the result.

        `write` may add to `info`.
        """
        with self.scratch_folder() as folder:
            write(folder)
            digests = tuple(parent.digest for parent in parents)
            files = _file_digests(folder)
            digest = json_digest([kind, digests, files])
            artifact = Artifact(digest=digest, kind=kind, parents=digests, info=info or {})
            write_json(folder / MANIFEST, artifact.model_dump() | {"files": files})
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
                if claim:
                    claim(artifact)
        return artifact

    def put_json(self, kind: str, parents: Sequence[Artifact], content: dict[str, Any]) -> Artifact:
        """A small artifact whose one file, `<kind>.json`, is also its info."""
        return self.put(kind, parents, lambda f: write_json(f / f"{kind}.json", content), content)

    def is_whole(self, artifact: Artifact) -> bool:
        """Whether its files are all there, unchanged. Files added beside them do not count."""
        folder = self.path(artifact)
        try:
            files = {
                name: file_digest(folder / name) for name in read_json(folder / MANIFEST)["files"]
            }
        except (DamagedFile, OSError, KeyError):
            return False
        return artifact.digest == json_digest([artifact.kind, artifact.parents, files])

    def find(self, digest: str) -> Artifact | None:
        """Its record, even if it was pruned."""
        for manifest in self.root.glob(f"*/{digest}/{MANIFEST}"):
            with suppress(DamagedFile):
                return read_manifest(manifest.parent)
        return None

    def prune(self, folder: Path) -> None:
        """Its files go. Its record stays, since it links later artifacts to earlier ones."""
        record = self.root / "pruned" / folder.name
        with suppress(OSError):  # A damaged artifact, or a full disk, must not stop the pruning.
            record.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / MANIFEST, record / MANIFEST)
        self.remove(folder)

    def remove(self, folder: Path) -> None:
        if folder.exists():
            with self.scratch_folder() as doomed:
                folder.rename(doomed / "removed")

    def clear_scratch(self) -> None:
        """Remove what killed processes left half-written."""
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
        """It goes when the block ends or, if the process is killed, at the next command."""
        folder = self._scratch / uuid.uuid4().hex
        self._scratch.mkdir(parents=True, exist_ok=True)
        in_use = FileLock(folder.with_suffix(".lock"))
        with self.lock:
            in_use.acquire()
        try:
            folder.mkdir()
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            in_use.release()
            folder.with_suffix(".lock").unlink(missing_ok=True)


def read_manifest(folder: Path) -> Artifact:
    try:
        return Artifact(**read_json(folder / MANIFEST))
    except ValidationError as error:
        raise DamagedFile(f"{folder / MANIFEST}: damaged") from error


def _file_digests(folder: Path) -> dict[str, str]:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): file_digest(path) for path in files}
