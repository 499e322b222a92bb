"""Decides which logs to train on. Each rule sees only the logs that earlier rules kept."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import numpy as np
import polars as pl
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from components.common.settings import Settings
from components.filters.near_duplicates import SLOTS, near_duplicates, signatures
from components.logs.preambles import openings_past_preambles

# These are the reasons to drop a log, in the order they apply, with the setting that relaxes each.
REASONS = {
    "no_score": "filter.require_score=false",
    "invalid_call": "filter.valid_calls=false",
    "low_reward": "filter.min_reward",
    "marked_as_failure": "filter.drop_failures=false",
    "too_few_steps": "filter.min_steps",
    "nothing_to_train": "filter.require_reply=false",
    "too_many_steps": "filter.max_steps",
    "answer_too_short": "filter.min_answer",
    "answer_too_long": "filter.max_answer",
    "too_many_tokens": "filter.max_tokens",
    "exact_duplicate": "filter.exact_duplicates=false",
    "near_duplicate": "filter.near_duplicates",
    "evaluation_overlap": "the evaluation bank, or the input",
    "reward_balance": "filter.max_per_bin",
    "task_cap": "filter.max_per_task",
    "task_type_cap": "filter.max_per_type",
}

_REASON = pl.Enum(list(REASONS))
_FAILURES = (0.0, -1.0)  # These are the rewards of a failure on a 0/1 and on a -1/1 scale.
_SHORT_OPENING = 100  # With fewer characters, one other word makes another task.
_TEXTS_PER_BATCH = 8192
_TEXTS_PER_JOB = 512  # The arrays for this many texts fit in a CPU core's cache.


class LogFilters(Settings):
    """Setting a rule to null turns it off."""

    # Drops logs with no score (`no_score`). With None, it does so only if a judge is set.
    require_score: bool | None = None
    # Drops logs with a call whose arguments are not a JSON object (`invalid_call`).
    valid_calls: bool = True
    # Drops logs that score less, by the judge or else by their own reward (`low_reward`).
    min_reward: float | None = -0.5
    # Drops logs whose own reward is 0 or -1, whatever a judge says (`marked_as_failure`). With
    # None, it does so only for SFT.
    drop_failures: bool | None = None
    # Drops logs in which every reply is empty or has a weight of 0 (`nothing_to_train`).
    require_reply: bool = True
    # Drops logs with fewer replies of the assistant (`too_few_steps`).
    min_steps: NonNegativeInt | None = 1
    # Drops logs with more replies of the assistant (`too_many_steps`).
    max_steps: PositiveInt | None = 20
    # Drops logs whose last reply, less its thinking, has fewer characters (`answer_too_short`). A
    # last reply that is a call has 0.
    min_answer: NonNegativeInt | None = 50
    # Drops logs whose last reply has more characters (`answer_too_long`).
    max_answer: PositiveInt | None = 8000
    # Drops longer logs, at an estimated four bytes a token (`too_many_tokens`).
    max_tokens: PositiveInt | None = 4096
    # Keeps only the best of logs that are equal but for call ids and timings (`exact_duplicate`).
    exact_duplicates: bool = True
    # Keeps only the best of logs under one system prompt that have this Jaccard similarity, both in
    # what the agent heard and in what it said (`near_duplicate`).
    near_duplicates: float | None = Field(0.85, gt=0, le=1)
    bins: PositiveInt = 5  # Rewards in [-1, 1] are split into this many bins.
    # A bin with more logs is cut down by a seeded draw (`reward_balance`).
    max_per_bin: PositiveInt | None = 1000
    max_per_task: PositiveInt | None = 8  # Keeps only this many of a task's best logs (`task_cap`).
    # Keeps only this many of the best logs of a type of task (`task_type_cap`).
    max_per_type: PositiveInt | None = 2000

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name in ("steps", "answer"):
            low, high = getattr(self, f"min_{name}"), getattr(self, f"max_{name}")
            if low and high and low > high:
                raise ValueError(f"min_{name}={low} is above max_{name}={high}")
        return self

    def for_training(self, pairs: bool) -> Self:
        """SFT must not imitate failures. DPO needs them, and empty replies, as rejected sides."""
        if pairs:
            return self.model_copy(update={"drop_failures": False, "require_reply": False})
        return self.model_copy(update={"drop_failures": self.drop_failures is not False})


def reasons_to_drop(
    logs: pl.LazyFrame,
    scores: pl.Series,
    rules: LogFilters,
    judged: bool,
    bank: Collection[str] = (),
    seed: int = 0,
) -> pl.Series:
    """Returns the first reason to drop each row, or null. The texts are streamed, not loaded."""
    facts = ("valid", "trainable", "steps", "answer_characters", "tokens")
    past = openings_past_preambles(logs)
    table = (
        logs.select(
            *facts,
            failed=pl.col("reward").is_in(_FAILURES),
            digest=pl.col("digest").hash(),
            opening=pl.col("opening_id").hash(),
            is_comparable=pl.col("opening_characters").is_between(
                _SHORT_OPENING, 2 * pl.col("said_characters")
            ),
            has_id=pl.col("task_id").is_not_null(),
            setting=pl.col("setting").hash(),
            task=pl.col("task").hash(),
            kind=pl.when(pl.col("task_type").is_not_null()).then(pl.col("task_type").hash()),
            in_bank=pl.col("prompt_id").is_in(list(bank)) | pl.col("task").is_in(list(bank)),
        )
        .collect(engine="streaming")
        .with_columns(score=scores, reason=pl.lit(None, _REASON))
        .with_row_index("row")
    )
    table = _apart_by_task(table, past)
    for reason, condition in _row_rules(rules, judged).items():
        table = _drop(table, reason, condition)

    # Among duplicates the highest score is kept, and on a tie the first row.
    table = table.sort("score", "row", descending=[True, False], nulls_last=True)
    if rules.exact_duplicates:
        digests = pl.when(pl.col("reason").is_null()).then("digest")
        table = _drop(table, "exact_duplicate", ~digests.is_first_distinct())
    if rules.near_duplicates is not None:
        table = _drop(table, "near_duplicate", _near(logs, table, rules.near_duplicates))
    table = _drop(table, "evaluation_overlap", pl.col("in_bank"))

    score, draws = pl.col("score"), np.random.default_rng(seed).random(len(table))
    table = table.with_columns(draw=draws[table["row"].to_numpy()]).sort("draw")
    if rules.max_per_bin:
        bins = ((score + 1) / 2 * rules.bins + 1e-9).floor().clip(0, rules.bins - 1)
        full = _rank_within("bin") >= rules.max_per_bin
        table = _drop(table.with_columns(bin=bins), "reward_balance", score.is_not_null() & full)
    table = table.sort("score", descending=True, nulls_last=True, maintain_order=True)
    if rules.max_per_task:
        table = _drop(table, "task_cap", _rank_within("task") >= rules.max_per_task)
    if rules.max_per_type:
        full = _rank_within("kind") >= rules.max_per_type
        table = _drop(table, "task_type_cap", pl.col("kind").is_not_null() & full)
    return table.select("row", "reason").sort("row")["reason"].cast(pl.String)


def funnel(reasons: pl.Series) -> dict[str, int]:
    """Counts the logs that each rule dropped, in order, leaving out rules that dropped none."""
    counts = dict(reasons.drop_nulls().value_counts().rows())
    return {reason: counts[reason] for reason in REASONS if reason in counts}


def _apart_by_task(table: pl.DataFrame, past_preamble: pl.Series) -> pl.DataFrame:
    """Keeps logs that share only a preamble out of one `task`, and out of one `setting`.

    Near duplicates are sought within a setting. It includes the opening if that is short, or is
    so much longer than the replies that it may be a template, since likeness then says little.
    """
    moved, opening = pl.col("moved"), pl.col("opening")
    table = table.with_columns(moved=past_preamble.is_not_null(), past=past_preamble.hash())
    table = table.with_columns(opening=pl.when(moved).then("past").otherwise(opening))
    needs_same_opening = moved | ~pl.col("is_comparable")
    return table.with_columns(
        task=pl.when(moved & ~pl.col("has_id")).then(opening).otherwise("task"),
        setting=pl.struct("setting", pl.when(needs_same_opening).then(opening)).hash(),
    ).drop("moved", "past", "opening", "is_comparable", "has_id")


def _row_rules(rules: LogFilters, judged: bool) -> dict[str, pl.Expr]:
    """Returns the rules that look at one row. A null setting or score makes a rule drop nothing."""
    score, steps, answer = pl.col("score"), pl.col("steps"), pl.col("answer_characters")
    needs_score = judged if rules.require_score is None else rules.require_score
    return {
        "no_score": score.is_nan() | (score.is_null() & needs_score),
        "invalid_call": ~pl.col("valid") & rules.valid_calls,
        "low_reward": score < pl.lit(rules.min_reward, pl.Float64),
        "marked_as_failure": pl.col("failed") & bool(rules.drop_failures),
        "too_few_steps": steps < pl.lit(rules.min_steps, pl.Int64),
        "nothing_to_train": ~pl.col("trainable") & rules.require_reply,
        "too_many_steps": steps > pl.lit(rules.max_steps, pl.Int64),
        "answer_too_short": answer < pl.lit(rules.min_answer, pl.Int64),
        "answer_too_long": answer > pl.lit(rules.max_answer, pl.Int64),
        "too_many_tokens": pl.col("tokens") > pl.lit(rules.max_tokens, pl.Int64),
    }


def _drop(table: pl.DataFrame, reason: str, condition: Any) -> pl.DataFrame:
    return table.with_columns(
        reason=pl.coalesce("reason", pl.when(condition).then(pl.lit(reason, _REASON)))
    )


def _rank_within(column: str) -> pl.Expr:
    """Counts the earlier rows that are still kept and have the same value in `column`."""
    return pl.col("reason").is_null().cast(pl.Int32).cum_sum().over(column) - 1


def _near(logs: pl.LazyFrame, table: pl.DataFrame, threshold: float) -> pl.Series:
    """Marks near duplicates: logs with one system prompt, similar inputs and similar replies.

    Inputs and replies are compared separately, because a long prompt template that all logs share
    would hide the differences between their replies.
    """
    kept = table["reason"].is_null().to_numpy()
    rows = table["row"].to_numpy()[kept]
    wanted, settings = np.zeros(len(table), dtype=np.bool_), np.zeros(len(table), dtype=np.uint64)
    wanted[rows], settings[rows] = True, table["setting"].to_numpy()[kept]
    parts = {name: np.zeros((len(table), SLOTS), dtype=np.uint16) for name in ("heard", "said")}

    def sign(texts: pl.Series, places: np.ndarray) -> None:
        parts[texts.name][places] = signatures(texts)

    start = 0
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        for batch in logs.select(list(parts)).collect_batches(chunk_size=_TEXTS_PER_BATCH):
            here = np.flatnonzero(wanted[start : start + len(batch)])
            jobs = [
                pool.submit(
                    sign, texts.slice(at, _TEXTS_PER_JOB), start + here[at : at + _TEXTS_PER_JOB]
                )
                for texts in batch[here]
                for at in range(0, len(here), _TEXTS_PER_JOB)
            ]
            for job in jobs:
                job.result()
            start += len(batch)
    result = np.zeros(len(table), dtype=np.bool_)
    result[kept] = near_duplicates(list(parts.values()), settings, rows, threshold)
    return pl.Series(result)
