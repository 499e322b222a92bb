"""Curating logs: read -> judge -> filter -> export. Each stage is cached by itself."""

import logging
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from components.common.settings import Settings
from components.filters.logs import REASONS
from components.io.bad_records import check_share
from components.logs import export, inputs, secrets
from components.logs.preambles import openings_past_preambles
from components.logs.table import FIELDS, LOGS, UNREADABLE, batches, trajectories
from components.logs.trajectory import Trajectory
from components.types import Artifact, JudgeContext
from tasks.config.logs import LogsConfig
from tasks.filter import VERDICTS, filter_logs
from tasks.judge import SCORES, judge_logs
from tasks.read import read
from tasks.runtime.run import current_run
from tasks.runtime.stage import stage

log = logging.getLogger(__name__)

NO_REPLY = (
    "their replies are all empty or have a weight of 0. If the files do hold replies, look for "
    "their key among the unused fields"
)


class Curated(Settings):
    """Logs, their scores, and the reason to drop each, if any, and the export of the rest."""

    logs: Artifact
    judged: Artifact
    filtered: Artifact
    exported: Artifact

    def kept(self) -> Iterator[tuple[Trajectory, float | None, str]]:
        """Yields each kept log with its score, and the id of its first prompt before masking.

        The logs come from the export, so that training sees no secret that the export masks.
        """
        path = current_run().store.path
        table = pl.scan_parquet(path(self.logs) / LOGS)
        facts = pl.read_parquet(path(self.judged) / SCORES, columns=["score"]).with_columns(
            table.select("prompt_id").collect().to_series(), opening=openings_past_preambles(table)
        )
        is_kept = pl.read_parquet(path(self.filtered) / VERDICTS)["reason"].is_null()
        exported = batches(path(self.exported) / export.KEPT, FIELDS)
        logs = chain.from_iterable(map(trajectories, exported))
        for found, row in zip(logs, facts.filter(is_kept).iter_rows(), strict=True):
            current_run().interrupt.check()
            score, prompt, found.past_preamble = row
            yield found, score, prompt


def curate(
    config: LogsConfig,
    source: list[Path] | Artifact,
    withheld: Sequence[str],
    retry_failures: bool = False,
) -> Curated:
    """`source` is the user's files, or collected logs. `withheld` lists the evaluation's problems.

    With `retry_failures`, verdicts that failed in an earlier run are asked for again. Training
    never does that, because new verdicts would mean new examples, and a run that starts over.
    """
    record, tokenizer = current_run().record, config.read.tokenizer
    tokenizer_file = inputs.tokenizer_file(tokenizer) if tokenizer else None
    logs = read(source, tokenizer, tokenizer_file, config.read.reader)
    record.link(UNREADABLE, logs)
    record.summary |= _summary_of_reading(source, logs)
    found, limit = logs.info, config.read.max_bad_share
    check_share(found["first_unreadable"], found["unreadable"], found["records"], limit)

    known = judge_logs.cached(logs, config.judge)
    again = retry_failures and known and known.info["failed"]
    judged = (judge_logs.refresh if again else judge_logs)(logs, config.judge)
    if config.judge:
        failed, why = judged.info["failed"], judged.info["why"]
        counted = JudgeContext(judged=found["read"], failed=failed, first_failure=why)
        counted.check(config.judge["max_failure_share"])

    rules, has_judge = config.filter_rules(), config.judge is not None
    filtered = filter_logs(logs, judged, rules, has_judge, sorted(withheld), config.seed)
    secret_rules = secrets.rules_version() if config.mask_secrets else None
    exported = export_logs(logs, judged, filtered, secret_rules)
    record.summary["secrets"] = exported.info["secrets"]
    curated = Curated(logs=logs, judged=judged, filtered=filtered, exported=exported)
    for name in (export.KEPT_JSONL, export.KEPT, export.DROPPED):
        record.link(name, exported)
    _report(curated)
    return curated


@stage("export", title="export the logs")
def export_logs(
    logs: Artifact, judged: Artifact, filtered: Artifact, secret_rules: str | None
) -> Artifact:
    """`secret_rules` is the version of the rules that mask secrets, or None to mask nothing."""
    store = current_run().store
    info: dict[str, Any] = {}

    def write(folder: Path) -> None:
        table = export.with_verdicts(
            store.path(logs) / LOGS, store.path(judged) / SCORES, store.path(filtered) / VERDICTS
        )
        info["secrets"] = export.export(table, folder, mask=secret_rules is not None)

    return store.put("curated", [filtered], write, info)


def _summary_of_reading(source: list[Path] | Artifact, logs: Artifact) -> dict[str, Any]:
    counts = {key: logs.info[key] for key in ("read", "records", "unreadable", "tool_calls")}
    summary = {"counts": counts, "unused_fields": logs.info.get("unused_fields", {})}
    if isinstance(source, Artifact):
        summary["collected"] = {key: source.info[key] for key in ("source", "synthetic")}
    return summary


def _report(curated: Curated) -> None:
    run, judged, filtered = current_run(), curated.judged.info, curated.filtered.info
    summary, dropped = run.record.summary, filtered["dropped"]
    summary["counts"]["kept"] = filtered["kept"]
    figures = {f"counts/{name}": count for name, count in summary["counts"].items()}
    run.record.tracker.log_results(figures | {f"dropped/{why}": n for why, n in dropped.items()})
    summary["counts"]["dropped"] = dropped
    summary["judges"] = {key: judged[key] for key in ("means", "failed", "agreement")}
    run.record.add_results(curated.filtered)

    if judged["failed"]:
        log.warning("the judge failed on %d logs: %s", judged["failed"], judged["why"])
    for reason in ("near_duplicate", "task_cap"):
        if (count := dropped.get(reason, 0)) > summary["counts"]["read"] / 2:
            advice = f"if they differ, change {REASONS[reason]}"
            log.warning("%d logs are dropped as %s; %s", count, reason, advice)
    if (count := dropped.get("nothing_to_train", 0)) > summary["counts"]["read"] / 2:
        log.warning("%d logs are dropped, because %s", count, NO_REPLY)
    run.observer.curated(summary)
