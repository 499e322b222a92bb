"""Writing a run's model in one format, checking it, and recording what was written."""

import logging
import shutil
from pathlib import Path
from typing import Any

from components.common.errors import RollforgeError
from components.exports import llama_cpp
from components.exports.destination import (
    check_free,
    copy_all_but_weights,
    model_files,
    publish,
    staging,
)
from components.io.files import file_digest
from components.models.card import Probe, read_card
from components.models.source import Source, find_source
from components.types import Artifact
from tasks.config.command import ExportConfig
from tasks.export.adapter import check_has_adapter, write_adapter
from tasks.export.card import model_card
from tasks.export.trained import TrainedModel
from tasks.runtime.earlier_runs import run_with_model
from tasks.runtime.run import current_run
from tasks.runtime.stage import stage

log = logging.getLogger(__name__)

Facts = dict[str, Any]  # What a writer found out, for the summary and the model card.

_ENOUGH_KEPT = 0.9


def check(config: ExportConfig) -> TrainedModel:
    """Returns the model to export, or raises if the export could not be finished."""
    model = TrainedModel.of(run_with_model(config.home, config.source, "source"))
    if config.run.name == model.run.name:
        raise RollforgeError(f"run.name={config.run.name}: an export needs a name of its own")
    check_free(Path(config.to), is_file=config.format == "gguf")
    if config.format == "adapter":
        check_has_adapter(model)
    if config.format == "gguf":
        llama_cpp.check_installed()
    return model


@stage("export", title="export the model", not_in_cache_key=["model"])
def write_export(model: TrainedModel, merged: Artifact, config: ExportConfig) -> Artifact:
    """The files go to `config.to`, and the artifact records their digests.

    The cache cannot tell whether they are still there, so call this through `refresh`.
    """
    run, to = current_run(), Path(config.to)
    if not model.store.is_whole(merged):
        raise RollforgeError(f"{model.folder}: the model is damaged; run {model.run.name} again")
    write = {"adapter": _adapter, "merged": _merged, "gguf": _gguf}[config.format]
    with staging(to) as folder:
        facts = {"format": config.format, "dtype": config.chosen_dtype, "name": to.name}
        facts |= write(model, config, folder)
        model_card(model).write(folder, facts)
        files = {file.name: file_digest(file) for file in model_files(folder)}
        run.interrupt.check()
        publish(folder, to, is_file=config.format == "gguf")
    return run.store.put_json("export", [merged], facts | {"files": files})


def _adapter(model: TrainedModel, config: ExportConfig, to: Path) -> Facts:
    from components.exports.checks import check_adapter

    facts, probe = write_adapter(model, to), _probe(model)
    if not facts["revision"]:
        log.warning("the adapter's base is the local folder %s, so keep that too", facts["base"])
    base = find_source(facts["base"], facts["revision"], "the run's model.path")
    return facts | (check_adapter(Source(str(to), to, None, base), probe) if probe else {})


def _merged(model: TrainedModel, config: ExportConfig, to: Path) -> Facts:
    import torch

    from components.models.loading import load_model

    copy_all_but_weights(model.folder, to)
    if config.chosen_dtype == "bfloat16":
        load_model(model.folder, torch.bfloat16).save_pretrained(to)
    for file in model_files(model.folder) if config.chosen_dtype == "float32" else ():
        shutil.copyfile(file, to / file.name)
    # Servers load an fp32 folder in 16 bits by default, and then lose as much as a bf16 one has.
    return _rounding(model, "bfloat16", is_rounded=config.chosen_dtype == "bfloat16")


def _gguf(model: TrainedModel, config: ExportConfig, to: Path) -> Facts:
    from components.exports.checks import check_gguf

    run, dtype, probe = current_run(), config.chosen_dtype, _probe(model)
    file, server_log = to / Path(config.to).name, run.record.folder.path / "llama-server.log"
    try:
        llama_cpp.convert(model.folder, model.run.name, dtype, file)
    finally:
        run.interrupt.check()  # Ctrl-C also ends the converter, and that is no fault of the model.
    facts = check_gguf(file, model.folder, probe.ids if probe else (), server_log)
    return facts | ({} if dtype == "float32" else _rounding(model, dtype, is_rounded=True))


def _rounding(model: TrainedModel, dtype: str, is_rounded: bool) -> Facts:
    """Measures the share of the whole run's training that `dtype` keeps, and warns if it is low."""
    from components.exports.rounding import share_kept

    kept, probe = None, _probe(model)
    if probe and (base := _untrained(model)):
        kept = share_kept(model.folder, base, model.settings, probe.ids, dtype)
    if kept is not None and kept < _ENOUGH_KEPT:
        what = f"in {dtype}" if is_rounded else f"loaded in {dtype}, as servers do by default"
        verb = "Export" if is_rounded else "Load"
        advice = f"{verb} it with dtype=float32" + ", or use format=adapter" * bool(
            model.settings.lora
        )
        log.warning("%s, this model keeps only %d%% of its training. %s", what, 100 * kept, advice)
    return {"rounded_to": dtype, "kept": kept}


def _untrained(model: TrainedModel) -> Path | None:
    """The folder of the model that the run's first phase began with, if it is still the same."""
    base = next(artifact for artifact in model.ancestors() if artifact.kind == "base")
    try:
        source = find_source(*model.name_of(base))
        is_local = "contents" in base.info and not source.commit
        if is_local and source.identity()["contents"] != base.info["contents"]:
            raise RollforgeError(f"model.path={source.path} has changed since the run")
    except RollforgeError as error:
        log.warning("the share of training that rounding keeps was not measured: %s", error)
        return None
    return source.folder


def _probe(model: TrainedModel) -> Probe | None:
    card = read_card(model.folder)
    return card.probe if card else None
