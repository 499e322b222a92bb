"""Where a model's files are, and exactly which model they hold. Loads nothing."""

from pathlib import Path
from typing import Any

from components.common.errors import RollforgeError
from components.io.files import file_digest, json_digest
from components.io.text_files import user_path

_SUFFIXES = (".json", ".safetensors", ".jinja", ".txt", ".model", ".tiktoken")


def locate(path: str, revision: str | None, key: str = "model.path") -> tuple[Path, str | None]:
    """The folder of a local or Hub model, downloaded if need be, and for the latter its commit."""
    folder, commit = user_path(path), None
    if not folder.is_dir():
        if path.startswith(("/", ".", "~")) or path.count("/") > 1 or folder.exists():
            raise RollforgeError(f"{key}={path}: no such folder")
        folder = _download(path, revision, key)
        commit = folder.name
    if (folder / "adapter_config.json").exists():
        raise RollforgeError(f"{key}={path}: this is an adapter; merge it into its base first")
    if not (folder / "config.json").exists():
        raise RollforgeError(f"{key}={path}: not a Hugging Face model; it has no config.json")
    if not any(folder.glob("*.safetensors")):
        raise RollforgeError(f"{key}={path}: no .safetensors weights; pickled ones are not loaded")
    return folder.resolve(), commit


def identify(path: str, folder: Path, commit: str | None) -> dict[str, Any]:
    """A Hub model is its commit; a local one is its contents, wherever they lie."""
    if commit:
        return {"hub": path, "revision": commit}
    files = [file for file in folder.iterdir() if file.suffix in _SUFFIXES and file.is_file()]
    return {"contents": json_digest({file.name: file_digest(file) for file in files})}


def _download(name: str, revision: str | None, key: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        folder = snapshot_download(
            name,
            revision=revision,
            allow_patterns=[f"*{suffix}" for suffix in _SUFFIXES],
            ignore_patterns=["*/*", "consolidated*"],
        )
    except Exception as error:  # The Hub's client raises its own errors and its HTTP library's.
        cause = " ".join(str(error).split())[:200]
        raise RollforgeError(
            f"{key}={name}: no such folder, and the Hugging Face Hub did not give it ({cause})"
        ) from error
    return Path(str(folder))
