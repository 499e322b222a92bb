"""Turning curated logs into training examples and, where there is no env, into banks."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from components.common.errors import RollforgeError
from components.evaluation.banks import EvaluationSettings
from components.filters.logs import REASONS
from components.io.files import read_json, to_json, write_json
from components.learning.settings import ExampleSettings
from components.logs.splits import split_logs
from components.logs.trajectory import Trajectory
from components.models.card import read_card
from components.types import Artifact, Problem
from tasks.banks import store_bank
from tasks.curate import NO_REPLY, Curated
from tasks.runtime.inputs import Role
from tasks.runtime.run import current_run
from tasks.runtime.stage import stage

if TYPE_CHECKING:
    from components.learning.dataset import ExampleWriter, Scored

log = logging.getLogger(__name__)

_MAX_EMPTY_SHARE = 0.9  # With more empty replies than this, a model learns only to end its turn.
_WARNINGS = {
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
        if dropped[0][0] == "nothing_to_train":
            advice += f". Logs have nothing to train when {NO_REPLY}"
        raise RollforgeError(f"the filters left nothing to train on. They dropped {advice}")


def banks_from_logs(
    curated: Curated, role: Role, settings: ExampleSettings, evaluation: EvaluationSettings
) -> tuple[dict[str, Artifact], list[str]]:
    """Returns the banks, and the tasks that must be kept out of training."""
    proxy_size = evaluation.proxy_banks * evaluation.proxy_size
    made = split(curated, role, settings, proxy_size, evaluation.held_out_size)
    found = read_json(current_run().store.path(made) / "split.json")
    wanted = ("proxy", "held_out") if evaluation.held_out else ("proxy",)
    banks = {name: bank_from_split(made, name) for name in wanted if found[name]}
    if not found["withheld"]:
        log.warning(
            "no task can be spared, so the checkpoint is chosen on the training logs. If they are "
            "of several tasks, give each log a task_id"
        )
    if evaluation.held_out and len(found["held_out"]) < 10:
        log.warning("with %d held-out tasks, the scores say little", len(found["held_out"]))
    return banks, found["withheld"]


@stage("split", title="split the logs")
def split(
    curated: Curated, role: Role, settings: ExampleSettings, proxy: int, held_out: int
) -> Artifact:
    """Sets aside up to `proxy` and `held_out` tasks, none of which the base was trained on."""
    from components.learning.dataset import pairs

    writer, card = _writer(role, settings), read_card(role.base.folder)

    def logs() -> Iterator[Trajectory]:
        if settings.pairs:
            return pairs(_kept(curated), settings.min_margin)
        return (trajectory for trajectory, _ in _kept(curated))

    def usable(log: Trajectory) -> bool:
        return bool(
            writer.sides(log) if settings.pairs else writer.windows(log.messages, log.tools)
        )

    banks, withheld = split_logs(logs, usable, card.seen if card else (), proxy, held_out)
    content = {name: [(t.task, to_json(t.record())) for t in bank] for name, bank in banks.items()}
    return current_run().store.put(
        "split",
        [curated.filtered],
        lambda to: write_json(to / "split.json", content | {"withheld": withheld}),
    )


@stage("bank", title="make the {name} bank")
def bank_from_split(made: Artifact, name: str) -> Artifact:
    found = read_json(current_run().store.path(made) / "split.json")[name]
    return store_bank([Problem(*problem) for problem in found])


def make_examples(
    curated: Curated, role: Role, settings: ExampleSettings, tasks: list[str], prompts: list[str]
) -> Artifact:
    made = write_examples(curated, role, settings, sorted(tasks), sorted(prompts))
    counts = current_run().record.summary["examples"] = made.info["counts"]
    for name, warning in _WARNINGS.items():
        if counts.get(name):
            log.warning(warning, counts[name])
    empty, replies = counts.get("empty_replies", 0), counts.get("replies", 0)
    if empty > _MAX_EMPTY_SHARE * replies:
        raise RollforgeError(
            f"there is next to nothing to train on: {empty} of the {replies} replies are empty as "
            "the model sees them, so it would learn only to end its turn. Look at the examples in "
            "report.html, and for the replies' key among the unused fields"
        )
    if counts.get("examples"):
        return made
    cause = made.info["refusal"] or "no log that was kept has a reply with a weight above 0"
    if counts.get("no_preference"):
        cause = "in each pair, the replies are the same or have a weight of 0"
    if settings.pairs and not counts.get("pairs"):
        cause = (
            "DPO needs two scored attempts at one task that differ by train.min_margin, or "
            "logs with chosen and rejected. Keep the failures, with filter.min_reward=null"
        )
    raise RollforgeError(f"there is nothing to train on: {cause}")


@stage("examples", title="make examples")
def write_examples(
    curated: Curated, role: Role, settings: ExampleSettings, tasks: list[str], prompts: list[str]
) -> Artifact:
    """Whatever the filters kept, no log with one of these `tasks` or `prompts` is trained on."""
    from components.learning.dataset import StoredExamples
    from components.learning.preview import preview

    writer, withheld_tasks, withheld_prompts = _writer(role, settings), set(tasks), set(prompts)
    # The filtered logs are not a parent, so the digest depends only on the examples' contents.
    # Moving the log files therefore does not retrain.
    info: dict[str, Any] = {"from": curated.filtered.digest}

    def logs() -> Iterator["Scored"]:
        writer.counts["withheld"] = 0
        for trajectory, score, prompt in curated.kept():
            if trajectory.task in withheld_tasks or prompt in withheld_prompts:
                writer.counts["withheld"] += 1
            else:
                yield trajectory, score

    def write(folder: Path) -> None:
        writer.write(logs, folder)
        info.update(counts=dict(+writer.counts), refusal=writer.refusal)
        info["preview"] = preview(StoredExamples(folder), writer.decode)

    return current_run().store.put("examples", [role.base.artifact], write, info)


def _kept(curated: Curated) -> Iterator["Scored"]:
    return ((trajectory, score) for trajectory, score, _ in curated.kept())


def _writer(role: Role, settings: ExampleSettings) -> "ExampleWriter":
    from components.learning.dataset import ExampleWriter
    from components.models.tokenizer import load_chat

    return ExampleWriter(load_chat(role.base.folder, role.model), settings)
