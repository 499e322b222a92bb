"""`rounds=N`: each round is a run, which collects with the model of the one before."""

from collections.abc import Iterator

import polars as pl

from components.common.settings import merged
from components.judges.audit import rising_alone
from components.judges.logs import score_columns
from components.types import Artifact
from tasks.base import Source, find_source
from tasks.collect import collect
from tasks.config import parse
from tasks.curate import SCORES, Files
from tasks.logs_config import TuneConfig
from tasks.results import flag_judges
from tasks.tuning_run import TuningRun


def rounds(config: TuneConfig, name: str, source: Source, scope: str | None) -> Iterator[TuningRun]:
    """Launch each before taking the next. Only the last has the run's name and a held-out score."""
    earlier: list[TuningRun] = []
    if config.budget_minutes:
        config = config.model_copy(update={"budget_minutes": config.budget_minutes / config.rounds})
    for number in range(1, config.rounds):
        early = merged(config.model_dump(mode="json"), {"evaluation": {"held_out": False}})
        run = TuningRun(
            parse(TuneConfig, early | {"rounds": number}),
            f"{name}-round-{number}",
            source,
            scope,
            earlier,
        )
        yield run
        earlier = [*earlier, run]
        source = find_source(config.model.model_copy(update={"path": run.summary["model_path"]}))
    yield TuningRun(config, name, source, scope, earlier)


def find_logs(run: TuningRun) -> Files | Artifact:
    """The first round's come from `input` or `collect.source`; later ones from the newest model."""
    if given := run.files or run.logs:
        return given
    source = "model" if run.earlier else run.config.collect.source
    model = None
    if source == "model":
        sampler = run.config.sampler.model_dump(include={"name", "context_tokens"})
        model = run.config.play_settings()["model"] | sampler | {"base": run.base.digest}
    return collect(run, source=source, round_number=len(run.earlier) + 1, model=model)


def report_rounds(run: TuningRun) -> None:
    """Judges are audited over the rounds that a model of ours played."""
    every = [*run.earlier, run]
    run.summary["rounds"] = [
        {
            "run": one.folder.name,
            "kept": one.summary["counts"]["kept"],
            "scores": one.summary["judges"]["means"],
            "proxy": one.summary["evaluation"]["proxy"],
        }
        for one in every
    ]
    played = [
        one.judged for one in every if one.summary.get("collected", {}).get("source") == "model"
    ]
    tables = [score_columns(pl.read_parquet(run.store.path(j) / SCORES)) for j in played if j]
    flag_judges(run, rising_alone(tables[0], tables[-1]) if len(tables) > 1 else [])
