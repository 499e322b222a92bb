"""The rules of `components.filters.logs` as a plain Python loop, with the same MinHash library."""

import math
import re
from collections import Counter

import numpy as np
from rensa import RMinHash

from components.filters.near_duplicates import SLOTS, band_width

UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")


def reasons_to_drop(rows, rules, bank=(), seed=0):
    """Of `rows`, dictionaries with a `score`, under rules of which none is turned off."""
    reasons, kept = [], []
    for number, row in enumerate(rows):
        reasons.append(_fault(row, rules))
        if reasons[-1] is None:
            kept.append(row | {"number": number})

    def drop(reason, is_dropped):
        for row in kept:
            if is_dropped(row):
                reasons[row["number"]] = reason
        kept[:] = [row for row in kept if reasons[row["number"]] is None]

    def over(limit, key):
        counts = Counter()

        def is_over(row):
            counts[value := key(row)] += 1
            return value is not None and counts[value] > limit

        return is_over

    def reward_bin(row):
        return min(max(math.floor((row["score"] + 1) / 2 * rules.bins + 1e-9), 0), rules.bins - 1)

    kept.sort(key=lambda row: -row["score"])
    drop("exact_duplicate", over(1, lambda row: row["digest"]))
    drop("near_duplicate", _like_an_earlier(rules.near_duplicates))
    drop("evaluation_overlap", lambda row: row["prompt_id"] in bank or row["task"] in bank)
    draws = np.random.default_rng(seed).random(len(reasons)).tolist()
    kept.sort(key=lambda row: draws[row["number"]])
    drop("reward_balance", over(rules.max_per_bin, reward_bin))
    kept.sort(key=lambda row: -row["score"])
    drop("task_cap", over(rules.max_per_task, lambda row: row["task"]))
    drop("task_type_cap", over(rules.max_per_type, lambda row: row["task_type"]))
    return reasons


def _fault(row, rules):
    if row["score"] is None:
        return "no_score"
    if not row["valid"]:
        return "invalid_call"
    if row["score"] < rules.min_reward:
        return "low_reward"
    if row["steps"] < rules.min_steps:
        return "too_few_steps"
    if row["steps"] > rules.max_steps:
        return "too_many_steps"
    if row["answer_characters"] < rules.min_answer:
        return "answer_too_short"
    if row["answer_characters"] > rules.max_answer:
        return "answer_too_long"
    return "too_many_tokens" if row["tokens"] > rules.max_tokens else None


def _like_an_earlier(threshold):
    width, firsts = band_width(threshold), {}

    def is_like(row):
        text = row["text"].lower()
        words = ["", "", *(text if text.isascii() else UNSPACED.sub(r" \g<0> ", text)).split(), ""]
        sketch = RMinHash(SLOTS, 0)
        sketch.update(list(map(" ".join, zip(words, words[1:], words[2:], strict=False))))
        slots, like = sketch.digest(), False
        for start in range(0, SLOTS, width):
            first = firsts.setdefault((start, *slots[start : start + width]), sketch)
            like = like or (first is not sketch and first.jaccard(sketch) >= threshold)
        return like

    return is_like
