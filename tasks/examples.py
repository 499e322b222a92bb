"""Curated logs into the examples to train on and, with no env, the banks to score on."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from components.common.errors import RollforgeError
from components.evaluation.banks import read_bank
from components.filters.logs import REASONS
from components.io.files import read_json, write_json
from components.logs.splits import split_logs
from components.logs.table import to_json, trajectories
from components.logs.trajectory import Trajectory
from components.models.card import read_card
from components.types import Artifact, Problem
from tasks.budget import proxy_problems
from tasks.curate import Curated
from tasks.evaluate import make_bank, make_banks, store_bank
from tasks.runtime.stage import stage
from tasks.tuning_run import TuningRun

if TYPE_CHECKING:
    from components.learning.dataset import ExampleWriter, Scored

log = logging.getLogger(__name__)

_NOTES = {
    "cut_prompts": "%d logs have a first prompt that is longer than half a window, and lose its "
    "middle; raise train.max_tokens if memory allows",
    "cut_pairs": "%d pairs are over train.max_tokens, or have turns that the chat template "
    "rewrites; each is trained only from where its sides part",
    "refused_by_template": "%d logs are left out, because the model's chat template refuses them",
    "no_preference": "%d pairs are left out, because their replies do not differ",
    "nothing_to_learn": "%d logs are left out, because they have no reply with a weight above 0",
}


def require_logs(curated: Curated) -> None:
    if not curated.logs.info["read"]:
        raise RollforgeError("input: the files hold no logs")
    if not curated.filtered.info["kept"]:
        dropped = sorted(curated.filtered.info["dropped"].items(), key=lambda item: -item[1])
        advice = "; ".join(f"{n} for {why} (change {REASONS[why]})" for why, n in dropped)
        raise RollforgeError(f"the filters left nothing to train on. They dropped {advice}")


def _shaping(run: TuningRun) -> list[Any]:
    keys = {"method", "max_tokens", "weight_by_reward", "min_margin"}
    model = run.config.model.model_dump(include={"chat_template", "tools", "reserved_tokens"})
    return [run.config.train.model_dump(include=keys), model]


def env_banks(run: TuningRun) -> tuple[dict[str, Artifact], list[str]]:
    """The banks, and the tasks kept from training: held-out ones too, even if not scored now."""
    banks = make_banks(run)
    size = run.config.evaluation.held_out_size
    both = banks["proxy"], banks.get("held_out") or make_bank(run, split="held_out", size=size)
    return banks, [problem.id for bank in both for problem in read_bank(run.store.path(bank))]


def log_banks(run: TuningRun, curated: Curated) -> tuple[dict[str, Artifact], list[str]]:
    """The same, out of the logs themselves."""
    evaluation = run.config.evaluation
    sizes = {"proxy": proxy_problems(run.config), "held_out": evaluation.held_out_size}
    made = split(run, curated=curated, filtered=curated.filtered, base=run.base, sizes=sizes)
    found, banks = read_json(run.store.path(made) / "split.json"), {}
    for name in ("proxy", "held_out")[: 1 + evaluation.held_out]:
        if found[name]:
            banks[name] = store_bank(run, [Problem(*problem) for problem in found[name]])
            run.bank_sizes[name] = len(found[name])
            run.track(banks[name])
    if not found["withheld"]:
        log.warning(
            "no task can be spared, so the checkpoint is chosen on the training logs. If they are "
            "of several tasks, give each log a task_id"
        )
    if evaluation.held_out and len(found["held_out"]) < 10:
        log.warning("with %d held-out tasks, the scores say little", len(found["held_out"]))
    return banks, found["withheld"]


@stage("split", code=["tasks.examples"], reads=_shaping, unkeyed=["curated"])
def split(
    run: TuningRun, curated: Curated, filtered: Artifact, base: Artifact, sizes: dict[str, int]
) -> Artifact:
    from components.learning.dataset import pairs

    examples, train, card = _examples(run), run.config.train, read_card(run.base_folder)

    def logs() -> Iterator[Trajectory]:
        if train.method == "dpo":
            return pairs(_kept(run, curated), train.min_margin)
        return (trajectory for trajectory, _ in _kept(run, curated))

    def usable(found: Trajectory) -> bool:
        sft = train.method == "sft"
        return bool(examples.windows(found.messages, found.tools) if sft else examples.sides(found))

    banks, withheld = split_logs(logs, usable, card.seen if card else (), **sizes)
    content = {name: [(t.task, to_json(t.record())) for t in bank] for name, bank in banks.items()}
    return run.store.put(
        "split",
        [filtered],
        lambda to: write_json(to / "split.json", content | {"withheld": withheld}),
    )


def make_examples(run: TuningRun, curated: Curated, withheld: list[str]) -> Artifact:
    made = write_examples(
        run, curated=curated, filtered=curated.filtered, base=run.base, withheld=sorted(withheld)
    )
    counts = run.summary["examples"] = made.info["counts"]
    for name, note in _NOTES.items():
        if counts.get(name):
            log.warning(note, counts[name])
    if not counts.get("examples"):
        no_pairs = run.config.train.method == "dpo" and not counts.get("pairs")
        cause = made.info["refusal"] or "no log that was kept has a reply to learn from"
        if no_pairs:
            cause = (
                "DPO needs two scored attempts at one task that differ by train.min_margin, or "
                "logs with chosen and rejected. Keep the failures, with filter.min_reward=null"
            )
        raise RollforgeError(f"there is nothing to train on: {cause}")
    return made


@stage("examples", code=["tasks.examples"], reads=_shaping, unkeyed=["curated"])
def write_examples(
    run: TuningRun, curated: Curated, filtered: Artifact, base: Artifact, withheld: list[str]
) -> Artifact:
    """Whatever the filters kept, no log of a `withheld` task is trained on."""
    examples, scored = _examples(run), set(withheld)
    # Not a parent, so that equal examples are trained once, wherever the logs lay.
    info: dict[str, Any] = {"from": filtered.digest}

    def logs() -> Iterator["Scored"]:
        examples.counts["withheld"] = 0
        for trajectory, score in _kept(run, curated):
            if scored.isdisjoint(
                (trajectory.task, trajectory.prompt_id) if run.env else [trajectory.task]
            ):
                yield trajectory, score
            else:
                examples.counts["withheld"] += 1

    def write(folder: Path) -> None:
        examples.write(logs, folder)
        info.update(counts=dict(+examples.counts), refusal=examples.refusal)

    return run.store.put("examples", [base], write, info)


def _kept(run: TuningRun, curated: Curated) -> Iterator["Scored"]:
    for batch in curated.batches():
        kept = batch.filter(pl.col("reason").is_null())
        for scored in zip(trajectories(kept), kept["score"], strict=True):
            run.interrupt.check()
            yield scored


def _examples(run: TuningRun) -> "ExampleWriter":
    from components.learning.dataset import ExampleWriter
    from components.models.loading import load_chat

    settings = run.config.train.example_settings(run.config.train.method == "dpo")
    return ExampleWriter(load_chat(run.base_folder, run.config.model), settings)
