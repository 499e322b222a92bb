"""The model that a run starts from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from components.io.files import write_json
from components.models.settings import ModelSettings
from components.models.source import identify, locate
from components.types import Artifact
from tasks.runtime.run import Run
from tasks.runtime.stage import stage


@dataclass(frozen=True)
class Source:
    identity: dict[str, Any]
    folder: Path | None  # None: it is built from a seed.


def find_source(model: ModelSettings, seed: int = 0, key: str = "model.path") -> Source:
    """Fails at once if the model or its device is missing. Downloads, but loads nothing."""
    if model.device.startswith("cuda"):
        from components.models.loading import choose_device

        choose_device(model)
    if model.path is None:
        return Source({"scratch": model.model_dump()["scratch"], "seed": seed}, None)
    folder, commit = locate(model.path, model.revision, key)
    return Source(identify(model.path, folder, commit), folder)


def prepare_base(run: Run[Any], source: Source) -> tuple[Artifact, Path]:
    if source.folder is not None:
        stored = source.folder.resolve().parent == run.store.root / "model"
        earlier = run.store.find(source.folder.resolve().name) if stored else None
        return refer_to_model(run, identity=source.identity, earlier=earlier), source.folder
    built = build_model(run, **source.identity)
    return built, run.store.path(built)


@stage("base")
def refer_to_model(run: Run[Any], identity: dict[str, Any], earlier: Artifact | None) -> Artifact:
    """The weights stay where they are; the artifact says which they were, and if we made them."""
    return run.store.put(
        "base",
        [earlier] if earlier else [],
        lambda folder: write_json(folder / "source.json", identity),
        identity,
    )


@stage("base", code=["components.models.scratch"])
def build_model(run: Run[Any], scratch: dict[str, int], seed: int) -> Artifact:
    from components.models import scratch as builder

    shape = builder.Scratch(**scratch)
    info = {"scratch": scratch, "seed": seed}
    return run.store.put("base", [], lambda folder: builder.build_model(shape, seed, folder), info)
