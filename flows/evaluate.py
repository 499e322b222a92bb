"""Score a run's model, or a model or an adapter in a folder or on the Hub.

python -m flows.evaluate source=RUN_OR_MODEL [bank=boards.txt] [evaluation.temperature=0]
"""

if __name__ == "__main__":  # The command reads its arguments before it pays for the imports below.
    from flows.cli import run_and_exit

    run_and_exit("evaluate")

from collections.abc import Sequence
from typing import Any

from prefect import flow

from components.common.errors import RollforgeError
from components.common.targets import build
from components.envs.base import Env
from components.evaluation.statistics import score
from components.io.bad_records import BadRecord, split_off_bad
from components.io.files import json_digest
from components.io.text_files import user_path
from components.models.card import read_card
from components.types import POLICY, Artifact, Problem
from flows.cli import command, display, output
from flows.cli.configs import configure_evaluate as configure
from flows.cli.progress import followed
from tasks.banks import make_bank, store_bank
from tasks.base import find_base, identify_base, load_base
from tasks.baselines import score_baselines
from tasks.config.play import EvaluateConfig
from tasks.evaluate import EnvScorer, read_outcomes, score_models
from tasks.runtime.flow_runs import ends_cleanly
from tasks.runtime.folders import RunFolder
from tasks.runtime.inputs import Model, Role
from tasks.runtime.placements import report_sampling
from tasks.runtime.preflight import check_evaluation
from tasks.runtime.run import Run, current_run, launch
from tasks.start import try_users_code


@flow(name="evaluate")
@ends_cleanly
def evaluate(overrides: list[str]) -> dict[str, Any]:
    config = configure(overrides)
    (problems, unreadable), base = _own_problems(config), identify_base(config.model, seed=0)
    identity = {"model": base[0], "bank": json_digest([problem.text for problem in problems])}
    run = Run(config.home, config.run_name("evaluate"), config.stored(), identity, config.runner)
    with followed(run), run.opened():
        model, size = load_base(*base), config.evaluation.held_out_size
        bank = store_bank(problems) if problems else make_bank(config.env, "held_out", size)
        scorer = EnvScorer.of(config)
        scores = score_models({POLICY: Role.of(config, model).for_scoring(model)}, scorer, bank)
        _report(model, scores, score_baselines(scorer, bank, scores))
        run.record.summary["unreadable"] = [str(record) for record in unreadable]
    return run.record.summary


def start(arguments: list[str]) -> RunFolder:
    config = configure(arguments)
    _own_problems(config)  # A bad bank, or a missing model, is refused before anything starts.
    check_evaluation(config)
    find_base(config.model, key="source")
    (env := build(config.env)).check_ready()
    if isinstance(env, Env):  # This also finds out whether its games need the main thread.
        try_users_code(config, env)
    if config.env.get("sandbox") == "none":  # An env's other warnings are about training.
        output.say(f"warning: {' '.join(env.warnings())}")
    folder, summary = launch(evaluate, config.home, config.run_name("evaluate"), arguments)
    names = {"score": "all", "unseen": "never seen in training", "seen": "seen in training"}
    names |= {name: f"{name} policy" for name in summary["baselines"]}
    display.scores({name: summary[key] for key, name in names.items()})
    display.benchmark(summary["benchmark"])
    display.failures(summary["failures"])
    shown = config.env.get("observation", config.env["_target_"])
    output.facts({"played": f"{shown}, {config.model.chat_template} chat template"})
    if repeats := summary["repeated_problems"]:
        output.facts(
            {"note": f"{repeats} problems repeat another, so the intervals are too narrow"}
        )
    display.files(folder, "report.html", "summary.json")
    return folder


def _own_problems(config: EvaluateConfig) -> tuple[list[Problem], list[BadRecord]]:
    """The problems in the user's `bank` file, and the records there that cannot be read."""
    if not config.bank:
        return [], []
    found = build(config.env).read_problems(user_path(config.bank))
    problems, unreadable = split_off_bad(found, config.read.max_bad_share)
    if not problems:
        raise RollforgeError(f"bank={user_path(config.bank)}: the file holds no problem")
    return problems, unreadable


def _report(model: Model, scores: Artifact, baselines: dict[str, Artifact]) -> None:
    run, card, overall = current_run(), read_card(model.folder), scores.info["score"]
    outcomes, seen = read_outcomes(run.store, scores.digest), set(card.seen if card else ())

    def score_of(were_seen: bool) -> Any:
        values = [value for problem, value in outcomes if (problem in seen) == were_seen]
        if overall.get("mean_of_parts"):  # Its outcomes are weighted for the whole bank.
            return overall if len(values) == len(outcomes) else None
        return score(overall["metric"], values)

    results = {
        "score": overall,
        "unseen": score_of(were_seen=False),
        "seen": score_of(were_seen=True),
        "random": None,
    } | {name: baseline.info["score"] for name, baseline in baselines.items()}
    report_sampling(scores.info["placements"])
    run.record.track_scores("bank", results)
    run.record.add_results(scores, *baselines.values())
    run.record.summary |= results | {
        "baselines": list(baselines),
        "model_path": str(model.folder),
        "repeated_problems": len(outcomes) - len(dict(outcomes)),
        "benchmark": {"source": scores.info["benchmark"]},
    }


def main(arguments: Sequence[str]) -> int:
    return command("evaluate", arguments)
