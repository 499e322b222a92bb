"""Curated logs into the examples of SFT or DPO, and the order in which steps take them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pyarrow as pa

from components.files import FORMAT_VERSION
from components.learning.settings import TuneSettings
from components.learning.windows import Window, encode
from components.logs.trajectory import Trajectory
from components.messages import Message, ToolSchema
from components.sampling.chat import Chat, TemplateRefused
from components.seeds import derive_seed

EXAMPLES = "examples.arrow"

Scored = tuple[Trajectory, float | None]
Row = dict[str, Any]

_SIDE = {"ids": pa.list_(pa.int32()), "weights": pa.list_(pa.float32())}


def pairs(logs: Iterable[Scored], min_margin: float) -> Iterator[Trajectory]:
    """Those that a log gives and, within each task, its best with its worst, and so on inwards."""
    by_task = defaultdict(list)
    for trajectory, score in logs:
        if trajectory.rejected:
            yield trajectory
        elif score is not None:
            by_task[trajectory.task].append((score, trajectory))
    for attempts in by_task.values():
        attempts.sort(key=lambda attempt: -attempt[0])
        for (high, better), (low, worse) in zip(attempts, reversed(attempts), strict=True):
            if high - low >= min_margin - 1e-9:
                yield replace(better, rejected=worse.messages)


class Examples:
    """Counts whatever it leaves out or cuts."""

    def __init__(self, chat: Chat, settings: TuneSettings) -> None:
        self._chat, self._settings = chat, settings
        self.limit = min(settings.max_tokens, chat.max_length or settings.max_tokens)
        self.counts: Counter[str] = Counter()
        self.refusal: str | None = None

    def write(self, logs: Callable[[], Iterable[Scored]], folder: Path) -> None:
        """As an Arrow stream, which `datasets` maps into memory."""
        sft = self._settings.method == "sft"
        rows = self._sft(logs) if sft else self._dpo(logs())
        fields = {"task": pa.string(), **_SIDE}
        fields |= {} if sft else {f"rejected_{name}": kind for name, kind in _SIDE.items()}
        schema = pa.schema(fields, metadata={"format_version": str(FORMAT_VERSION)})
        with pa.ipc.new_stream(folder / EXAMPLES, schema) as writer:
            while batch := list(islice(rows, 256)):
                writer.write_batch(pa.RecordBatch.from_pylist(batch, schema))
                self.counts["examples"] += len(batch)
                self.counts["tokens"] += sum(len(row["ids"]) for row in batch)
                self.counts["trained_tokens"] += sum(w > 0 for r in batch for w in r["weights"])

    def windows(self, messages: list[Message], tools: list[ToolSchema]) -> list[Window]:
        try:
            sequences = encode(self._chat, messages, tools)
        except TemplateRefused as error:
            self.counts["refused_by_template"] += 1
            self.refusal = self.refusal or str(error)
            return []
        windows = [window for sequence in sequences for window in sequence.windows(self.limit)]
        self.counts["nothing_to_learn"] += not windows
        self.counts["in_windows"] += any(len(s.whole.ids) > self.limit for s in sequences)
        self.counts["cut_prompts"] += any(s.cuts_prompt(self.limit) for s in sequences)
        return windows

    def sides(self, pair: Trajectory) -> tuple[Window, Window] | None:
        """The first windows in which the two differ."""
        chosen, rejected = (
            self.windows(m or [], pair.tools) for m in (pair.messages, pair.rejected)
        )
        found = next(((a, b) for a, b in zip(chosen, rejected, strict=False) if a != b), None)
        self.counts["equal_pairs"] += found is None and bool(chosen and rejected)
        self.counts["cut_pairs"] += found is not None and len(chosen) + len(rejected) > 2
        return found

    def _sft(self, logs: Callable[[], Iterable[Scored]]) -> Iterator[Row]:
        mean = 0.0
        if self._settings.weight_by_reward:
            mean = fmean([_merit(score) for _, score in logs() if score is not None] or [0.0])
        for trajectory, score in logs():
            self.counts["episodes"] += 1
            weight = _merit(score) / mean if mean and score is not None else 1.0
            self.counts["zero_weight"] += not weight
            for window in self.windows(trajectory.messages, trajectory.tools) if weight else ():
                weights = [weight * own for own in window.weights]
                yield {"task": trajectory.task, "ids": window.ids, "weights": weights}

    def _dpo(self, logs: Iterable[Scored]) -> Iterator[Row]:
        for pair in pairs(logs, self._settings.min_margin):
            self.counts["pairs"] += 1
            if sides := self.sides(pair):
                chosen, rejected = map(vars, sides)
                yield {"task": pair.task, **chosen} | {
                    f"rejected_{k}": v for k, v in rejected.items()
                }


def _merit(score: float) -> float:
    """A score of -1 weighs nothing, and one of 1 twice as much as one of 0."""
    return max(0.0, 1 + score)


def batch_rows(examples: int, size: int, seed: int, step: int) -> list[int]:
    """The rows of `step`, counted from 1, in an endless run of shuffled epochs."""
    size = min(size, examples)
    places = [divmod(place, examples) for place in range((step - 1) * size, step * size)]
    orders = {
        epoch: np.random.default_rng(derive_seed("order", seed, epoch)).permutation(examples)
        for epoch in {epoch for epoch, _ in places}
    }
    return [int(orders[epoch][at]) for epoch, at in places]
