"""Train a recipe, from rollouts or logs to a validated, evaluated model.

python -m flows.train_recipe +recipe=sokoban_grpo [model=tiny] [seed=1] [train.steps=50]
python -m flows.train_recipe +recipe=from_logs input=FILE_DIR_OR_GLOB [start_from=RUN]
"""

if __name__ == "__main__":  # The command reads its arguments before it pays for the imports below.
    from flows.cli import run_and_exit

    run_and_exit("train_recipe")

from collections.abc import Sequence
from typing import Any

from prefect import flow

from flows.cli import command
from flows.cli.progress import followed
from flows.cli.recipes import configure, split_recipe
from flows.cli.results import show_training
from tasks.adopt import BestModels, PhaseResult
from tasks.base import load_base
from tasks.batches.sources import prepare
from tasks.export.adapter import leave_adapters
from tasks.merge import merge
from tasks.report.results import report_phase, report_recipe
from tasks.runtime.flow_runs import ends_cleanly
from tasks.runtime.folders import RunFolder
from tasks.runtime.run import launch
from tasks.start import check, new_run
from tasks.train.chain import train
from tasks.validate import validate


@flow(name="train_recipe")
@ends_cleanly
def train_recipe(recipe: str, overrides: list[str]) -> dict[str, Any]:
    config = configure([f"+recipe={recipe}", *overrides])
    run, bases = new_run(config)
    with followed(run), run.opened():
        best = BestModels({role: load_base(*base) for role, base in bases.items()})

        for phases in config.plan():
            models = round_start = best.models
            for phase in phases:
                with run.child(phase.suffix, phase.settings.model_dump(mode="json")) as own:
                    # Makes the banks and, for logs: collect -> read -> judge -> filter -> examples.
                    prepared = prepare(phase, models, round_start)
                    # On rollouts, each step is rollout -> judge -> filter -> update.
                    training = train(phase, prepared)
                    exports = merge(training.checkpoint, prepared.job) if training else {}
                    validated = validate(exports, models)
                    result = PhaseResult(phase, prepared, own.record, training, validated)
                    report_phase(result)
                best.consider(result)
                models = models | validated

        scores = best.evaluate(prepared)
        report_recipe(config, best, scores)
        leave_adapters()
    return run.record.summary


def start(arguments: list[str]) -> RunFolder:
    config = configure(arguments)
    check(config)
    folder, summary = launch(train_recipe, config.home, config.name, *split_recipe(arguments))
    show_training(folder, summary)
    return folder


def main(arguments: Sequence[str]) -> int:
    return command("train_recipe", arguments)
