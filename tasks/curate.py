"""Read, judge, filter and export logs. Each is cached by itself."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from components.common.targets import build
from components.filters.logs import REASONS, funnel, reasons_to_drop
from components.io.bad_records import check_share
from components.io.files import FORMAT_VERSION
from components.io.store import Store
from components.judges import JudgeContext
from components.judges.audit import agreement, independent
from components.judges.logs import judge_logs, score_columns
from components.logs import export, inputs
from components.logs.table import LOGS, UNREADABLE, write_table
from components.types import Artifact
from tasks import collect
from tasks.config import verdict_settings
from tasks.judge import hearing
from tasks.logs_config import LogsConfig
from tasks.runtime.fingerprints import input_digest, section_digest
from tasks.runtime.run import Run
from tasks.runtime.stage import stage

log = logging.getLogger(__name__)

SCORES, VERDICTS = "scores.parquet", "verdicts.parquet"

Files = list[tuple[str, str]]  # Each one's path and digest.


def find_input(config: LogsConfig) -> Files:
    """Fails at once if a file is missing."""
    paths = inputs.find_files(config.input, config.home) if config.input else []
    return [(str(path), input_digest(path)) for path in paths]


class Curated:
    """Logs, their scores, and the reason to drop each, if any."""

    def __init__(self, store: Store, logs: Artifact, judged: Artifact, filtered: Artifact) -> None:
        self.logs, self.judged, self.filtered = logs, judged, filtered
        self._paths = store.path(logs) / LOGS, store.path(judged) / SCORES
        self._verdicts = store.path(filtered) / VERDICTS

    def batches(self) -> Iterator[pl.DataFrame]:
        return export.with_verdicts(*self._paths, self._verdicts)


def curate(
    run: Run[Any], source: Files | Artifact, bank: Sequence[str], ask_again: bool
) -> Curated:
    """`source` is the user's files, or collected logs. `bank` holds the ids of evaluation tasks.

    With `ask_again`, verdicts that failed in an earlier run are tried anew. Training never does
    that: new verdicts would mean new examples, and a run that starts over.
    """
    if isinstance(source, Artifact):
        collect.forget_journal(run, source)
        run.summary["collected"] = {key: source.info[key] for key in ("source", "synthetic")}
        logs = read(run, files=[], collected=source)
    else:
        logs = read(run, files=source, collected=None)
    run.folder.link(UNREADABLE, run.store.path(logs) / UNREADABLE)
    counts = {key: logs.info[key] for key in ("read", "records", "unreadable", "tool_calls")}
    run.summary["counts"] = counts
    limit = run.config.read.max_bad_share
    check_share(logs.info["first_unreadable"], counts["unreadable"], counts["records"], limit)

    known = judge.cached(run, logs=logs)
    judged = judge(run, refresh=bool(ask_again and known and known.info["failed"]), logs=logs)
    if run.config.judge:
        heard = JudgeContext(
            judged=counts["read"], failed=judged.info["failed"], first_failure=judged.info["why"]
        )
        heard.check(run.config.judge["max_failure_share"])
    filtered = filter(run, logs=logs, judged=judged, bank=sorted(bank))
    curated = Curated(run.store, logs, judged, filtered)
    exported = export_logs(run, curated=curated, filtered=filtered)
    for name in (export.KEPT_JSONL, export.KEPT, export.DROPPED):
        run.folder.link(name, run.store.path(exported) / name)

    counts |= {key: filtered.info[key] for key in ("kept", "dropped")}
    run.summary["judges"] = {key: judged.info[key] for key in ("means", "failed", "agreement")}
    figures = {f"counts/{key}": value for key, value in counts.items() if key != "dropped"}
    run.tracker.log_results(figures | {f"dropped/{k}": n for k, n in counts["dropped"].items()})
    if judged.info["failed"]:
        log.warning("the judge failed on %d logs: %s", judged.info["failed"], judged.info["why"])
    for reason in ("near_duplicate", "task_cap"):
        if (dropped := counts["dropped"].get(reason, 0)) > counts["read"] / 2:
            log.warning(
                "%d logs are dropped as %s; if they differ, change %s",
                dropped,
                reason,
                REASONS[reason],
            )
    if filtered.info["kept_zeros"]:
        log.warning(
            "rewards here are 0 or 1, and %d logs with 0 are kept. If 0 is a failure, set "
            "filter.min_reward=0.5",
            filtered.info["kept_zeros"],
        )
    return curated


def _decoder(run: Run[Any]) -> list[Any]:
    name = run.config.read.tokenizer
    file = name and inputs.tokenizer_file(name)
    return [name, file and input_digest(file)]


@stage(
    "read",
    code=["components.logs.inputs", "components.logs.table"],
    reads=_decoder,
)
def read(run: Run[Any], files: Files, collected: Artifact | None) -> Artifact:
    name = run.config.read.tokenizer
    decode = inputs.load_decoder(name) if name else None
    paths = [run.store.path(collected) / collect.LOGS] if collected else [Path(p) for p, _ in files]
    info: dict[str, Any] = {"files": files}

    def records() -> Iterator[Any]:
        for path in paths:
            for record in inputs.read_file(path, decode):
                run.interrupt.check()
                yield record

    def write(folder: Path) -> None:
        info.update(write_table(records(), folder))

    return run.store.put("logs", [collected] if collected else [], write, info)


def _judge(run: Run[Any]) -> list[Any]:
    return [verdict_settings(run.config.judge), section_digest(run.config.judge)]


@stage("judge", code=["components.judges.logs", "components.judges.audit"], reads=_judge)
def judge(run: Run[Any], logs: Artifact) -> Artifact:
    section, heard = run.config.judge, hearing(run)
    table = judge_logs(section and build(section), run.store.path(logs) / LOGS, heard)
    columns = score_columns(table)
    info = {
        "means": {name: columns[name].mean() for name in columns.columns},
        "failed": heard.failed,
        "why": heard.first_failure,
        "agreement": agreement(independent(columns)),
    }
    return run.store.put("judged", [logs], lambda folder: _write(table, folder / SCORES), info)


def _filter(run: Run[Any]) -> list[Any]:
    config = run.config
    return [config.filter and config.filter.model_dump(), config.judge is None, config.seed]


@stage("filter", code=["components.filters.logs"], reads=_filter)
def filter(run: Run[Any], logs: Artifact, judged: Artifact, bank: list[str]) -> Artifact:
    config = run.config
    scores = pl.read_parquet(run.store.path(judged) / SCORES, columns=["score"]).to_series()
    reasons = pl.repeat(None, len(scores), dtype=pl.String, eager=True)
    if config.filter:
        table = pl.scan_parquet(run.store.path(logs) / LOGS)
        has_judge = config.judge is not None
        reasons = reasons_to_drop(table, scores, config.filter, has_judge, bank, config.seed)
    binary = config.filter and set(scores.drop_nulls().unique()) == {0, 1}
    info = {
        "kept": reasons.null_count(),
        "dropped": funnel(reasons),
        "kept_zeros": int((scores.filter(reasons.is_null()) == 0).sum()) if binary else 0,
    }
    verdicts = reasons.to_frame("reason")
    return run.store.put("filtered", [judged], lambda to: _write(verdicts, to / VERDICTS), info)


@stage("export", code=["components.logs.export"], unkeyed=["curated"])
def export_logs(run: Run[Any], curated: Curated, filtered: Artifact) -> Artifact:
    return run.store.put("curated", [filtered], lambda to: export.export(curated.batches(), to))


def _write(table: pl.DataFrame, path: Path) -> None:
    table.write_parquet(path, metadata={"format_version": str(FORMAT_VERSION)})
