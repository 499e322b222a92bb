"""Score a run's model, a model folder or a Hub model.

python -m flows.evaluate source=RUN_OR_MODEL [bank=boards.txt] [evaluation.temperature=0]
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from prefect import flow

from components.common.errors import RollforgeError
from components.common.settings import merged, suggest
from components.common.targets import build
from components.envs.weave import WeaveEnv
from components.evaluation.statistics import score
from components.io.bad_records import sort_out
from components.io.files import json_digest
from components.io.text_files import user_path
from components.models.card import read_card
from components.models.source import locate
from flows.cli import command, display, overrides
from flows.cli.recipes import model_of_run
from tasks.base import find_source, prepare_base
from tasks.config import EvaluateConfig, parse
from tasks.evaluate import make_bank, read_outcomes, score_model, score_random, store_bank
from tasks.runtime.folders import RunFolder
from tasks.runtime.run import Run
from tasks.trust import check_stored_targets


class EvaluationRun(Run[EvaluateConfig]):
    """Finds its model and reads its bank at once, so that a bad one is refused before any work."""

    def __init__(self, config: EvaluateConfig) -> None:
        bank = config.bank and user_path(config.bank)
        self.env = build(config.env)
        found = self.env.read_problems(bank) if bank else []
        self.problems, self.set_aside = sort_out(found, config.read.max_bad_share)
        if bank and not self.problems:
            raise RollforgeError(f"bank={bank}: the file holds no problem")
        self.source = find_source(config.model, key="source")
        identity = {
            "model": self.source.identity,
            "bank": json_digest([p.text for p in self.problems]),
        }
        super().__init__(config, config.run_name("evaluate"), identity)


@flow(name="evaluate", validate_parameters=False)
def evaluate(run: EvaluationRun) -> None:
    with run.opened():
        model, folder = prepare_base(run, run.source)
        if run.problems:
            run.track(bank := store_bank(run, run.problems))
        else:
            bank = make_bank(run, split="held_out", size=run.config.evaluation.held_out_size)
        scores = score_model(run, model=model, folder=folder, bank=bank)
        random = [score_random(run, bank=bank)] if run.env.has_baseline() else []

        card = read_card(folder)
        seen = set(card.seen if card else ())
        outcomes = read_outcomes(run.store, scores.digest)
        results = {
            "score": scores.info["score"],
            "unseen": score(
                run.env.metric, [value for problem, value in outcomes if problem not in seen]
            ),
            "seen": score(
                run.env.metric, [value for problem, value in outcomes if problem in seen]
            ),
            "random": random[0].info["score"] if random else None,
        }
        run.track_scores("bank", results)
        repeated = len(outcomes) - len(dict(outcomes))
        run.summary |= results | {"model_path": str(folder), "repeated_problems": repeated}
        run.summary["benchmark"] = {"source": scores.info["benchmark"]}
        run.summary["unreadable"] = [str(record) for record in run.set_aside]
        run.conclude(scores, *random)


def start(config: EvaluateConfig) -> dict[str, Any]:
    run = EvaluationRun(config)
    if isinstance(run.env, WeaveEnv):  # Other envs' warnings are about training.
        for warning in run.env.warnings():
            display.say(f"warning: {warning}")
    run.launch(evaluate)
    summary = run.summary
    rows = {
        "all": summary["score"],
        "never seen in training": summary["unseen"],
        "seen in training": summary["seen"],
    }
    display.scores(rows | ({"random policy": summary["random"]} if summary["random"] else {}))
    display.benchmark(summary["benchmark"])
    repeats = (
        f"{summary['repeated_problems']} problems repeat another, so the intervals are too narrow"
    )
    note = repeats if summary["repeated_problems"] else None
    env = config.env
    played = (
        f"{env.get('observation', env['_target_'])}, {config.model.chat_template} chat template"
    )
    display.facts({"played": played, "note": note, "report": run.folder.path / "report.html"})
    display.facts({"summary": run.folder.path / "summary.json"})
    return summary


def configure(arguments: list[str]) -> EvaluateConfig:
    """A model plays as it was trained to, and any other as `sokoban_grpo` would have it play."""
    given = overrides.load("command", arguments, groups=["env", "runner"])
    model = given.get("model") or {}
    if not isinstance(model, dict) or given.get("source") is None or "path" in model:
        raise RollforgeError("name a run, a model folder or a Hub model with source=")
    source = given["source"]
    path = _model_path(user_path(str(given["home"])), source)
    if card := read_card(locate(path, model.get("revision"), "source")[0]):
        if isinstance(stored := card.settings.get("env"), dict):
            for key in (
                "sandbox",
                "tutor",
            ):  # Only the user may turn that off; scoring has no tutor.
                stored.pop(key, None)
        if given.get("trust_code") is not True:
            own_env = "_target_" in (given.get("env") or {})
            check_stored_targets(card.settings | ({"env": None} if own_env else {}), source)
        settings = card.settings
    else:
        recipe = overrides.load("config", ["+recipe=sokoban_grpo"])
        env = given.get("env") or {}
        as_recipe = path == recipe["model"]["path"] and "sokoban" in env.get("_target_", "sokoban")
        template = recipe["model"]["chat_template"] if as_recipe else "model"
        settings = {"env": recipe["env"], "model": {"chat_template": template}}
    chosen = {"env"} if "_target_" in (given.get("env") or {}) else set()
    if not (chosen or settings.get("env")):
        raise RollforgeError(
            f"source={source}: it was trained on logs alone, so name the tasks to execute with "
            "env=tools env.tasks=FILE env.tools=[...], or env=shop"
        )
    trained = {key: settings[key] for key in {"env", "agent", "model"} - chosen if key in settings}
    return parse(EvaluateConfig, merged(merged(trained, given), {"model": {"path": path}}))


def _model_path(home: Path, source: str) -> str:
    if RunFolder.find(home, source):
        return model_of_run(home, source, "source")
    if "/" not in source and not user_path(source).is_dir():
        hint = suggest(source, (folder.name for folder in RunFolder.all(home)))
        raise RollforgeError(f"source={source}: no such folder, or run in {home / 'runs'}; {hint}")
    return source


def main(arguments: Sequence[str]) -> int:
    return command("evaluate", __doc__, arguments, configure, start)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
