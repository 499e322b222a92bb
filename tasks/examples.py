"""Curated logs into the examples to train on and, with no env, the banks to score on."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from components.envs.base import Problem
from components.errors import RollforgeError
from components.filters.logs import REASONS
from components.logs.splits import split_tasks
from components.logs.table import to_json, trajectories
from components.models.card import read_card
from components.store import Artifact
from tasks.budget import proxy_problems
from tasks.curate import Curated
from tasks.evaluate import store_bank
from tasks.stage import stage
from tasks.tuning_run import TuningRun

if TYPE_CHECKING:
    from components.learning.dataset import Examples, Scored

log = logging.getLogger(__name__)

_NOTES = {
    "cut_prompts": "%d logs have a first prompt that is longer than half a window, and lose its "
    "middle; raise train.max_tokens if memory allows",
    "cut_pairs": "%d pairs are longer than train.max_tokens; each is cut to where they part",
    "refused_by_template": "%d logs are left out, because the model's chat template refuses them",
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
    model = run.config.model.model_dump(include={"chat_template", "tools"})
    return [run.config.train.model_dump(include=keys), model]


def log_banks(run: TuningRun, curated: Curated) -> tuple[dict[str, Artifact], list[str]]:
    """The banks, and the tasks that are kept from training for them."""
    evaluation, banks, withheld = run.config.evaluation, {}, []
    sizes = {"proxy": proxy_problems(run.config), "held_out": evaluation.held_out_size}
    for split in sizes:
        bank = log_bank(
            run, curated=curated, filtered=curated.filtered, base=run.base, split=split, sizes=sizes
        )
        withheld += bank.info["tasks"]
        if bank.info["size"] and (split == "proxy" or evaluation.held_out):
            banks[split], run.bank_sizes[split] = bank, bank.info["size"]
    if "proxy" in banks and not banks["proxy"].info["tasks"]:
        log.warning("no task can be spared, so the checkpoint is chosen on the training logs")
    if evaluation.held_out and run.bank_sizes.get("held_out", 0) < 10:
        log.warning(
            "with %d held-out logs, the scores say little", run.bank_sizes.get("held_out", 0)
        )
    return banks, withheld


@stage("bank", code=["tasks.examples"], reads=_shaping, unkeyed=["curated"])
def log_bank(
    run: TuningRun,
    curated: Curated,
    filtered: Artifact,
    base: Artifact,
    split: str,
    sizes: dict[str, int],
) -> Artifact:
    from components.learning.dataset import pairs

    examples, train, card = _examples(run), run.config.train, read_card(run.base_folder)

    def logs() -> Iterator[Any]:
        if train.method == "dpo":
            return pairs(_kept(run, curated), train.min_margin)
        return (trajectory for trajectory, _ in _kept(run, curated))

    tasks = split_tasks((log.task for log in logs()), card.seen if card else (), **sizes)[split]
    problems = []
    for number, found in enumerate(logs()):
        if found.task in tasks or (split == "proxy" and not tasks):
            sft = train.method == "sft"
            if examples.windows(found.messages, found.tools) if sft else examples.sides(found):
                problems.append(Problem(f"{found.task}/{number}", to_json(found.record())))
            if len(problems) == sizes[split]:
                break
    bank = store_bank(run, problems)
    return bank.model_copy(update={"info": bank.info | {"tasks": sorted(tasks)}})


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
    info: dict[str, Any] = {}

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

    return run.store.put("examples", [filtered, base], write, info)


def _kept(run: TuningRun, curated: Curated) -> Iterator["Scored"]:
    for batch in curated.batches():
        kept = batch.filter(pl.col("reason").is_null())
        for scored in zip(trajectories(kept), kept["score"], strict=True):
            run.interrupt.check()
            yield scored


def _examples(run: TuningRun) -> "Examples":
    from components.learning.dataset import Examples
    from components.models.loading import load_chat

    return Examples(load_chat(run.base_folder, run.config.model), run.config.train)
