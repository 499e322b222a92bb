"""The models that a run starts from."""

from typing import Any

from components.io.files import write_json
from components.models.card import read_adapter_card
from components.models.settings import ModelSettings, Scratch
from components.models.source import Source, find_source
from components.models.template_checks import check_template
from components.types import Artifact
from tasks.runtime.inputs import Model
from tasks.runtime.run import current_run
from tasks.runtime.stage import stage


def find_base(model: ModelSettings, key: str = "model.path") -> Source | None:
    """Downloads the model if need be, and loads nothing. None if it is built from a seed."""
    if not model.path:
        return None
    source = find_source(model.path, model.revision, key)
    check_template(source.tokenizer_folder, model)
    return source


def identify_base(model: ModelSettings, seed: int) -> tuple[dict[str, Any], Source | None]:
    """The model's identity, and its files unless it has yet to be built."""
    if source := find_base(model):
        return source.identity(), source
    return {"scratch": model.model_dump()["scratch"], "seed": seed}, None


def load_base(identity: dict[str, Any], source: Source | None) -> Model:
    store = current_run().store
    if source is None:
        built = build_model(Scratch(**identity["scratch"]), identity["seed"])
    elif source.base:
        card = read_adapter_card(source.folder)
        built = build_from_adapter(identity, store.find(card.model) if card else None, source)
    else:
        folder = source.folder
        export = store.find(folder.name) if folder.parent == store.root / "model" else None
        return Model(artifact=refer_to_model(identity, export), folder=folder, identity=identity)
    return Model(artifact=built, folder=store.path(built), identity=identity)


@stage("base", title="find the base model")
def refer_to_model(identity: dict[str, Any], export: Artifact | None) -> Artifact:
    """The weights stay where they are. If they are an `export` of ours, lineage goes on from it."""
    parents = [export] if export else []
    return current_run().store.put(
        "base", parents, lambda folder: write_json(folder / "source.json", identity), identity
    )


@stage("base", title="merge the base model's adapter", not_in_cache_key=["source"])
def build_from_adapter(
    identity: dict[str, Any], export: Artifact | None, source: Source
) -> Artifact:
    """Merges the adapter into its base. If it is that of an `export` of ours, lineage goes on."""
    from components.learning.merge import merge_adapter

    parents = [export] if export else []
    return current_run().store.put("base", parents, lambda to: merge_adapter(source, to), identity)


@stage("base", title="build the base model")
def build_model(shape: Scratch, seed: int) -> Artifact:
    from components.models import scratch

    info = {"scratch": shape.model_dump(), "seed": seed}
    return current_run().store.put(
        "base", [], lambda to: scratch.build_model(shape, seed, to), info
    )
