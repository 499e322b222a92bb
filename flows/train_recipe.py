"""Train a recipe, from rollouts or logs to a validated, evaluated model.

python -m flows.train_recipe +recipe=sokoban_grpo [model=tiny] [seed=1] [train.steps=50]
python -m flows.train_recipe +recipe=from_logs input=FILE_DIR_OR_GLOB [start_from=RUN]
"""

import logging
import platform
import sys
from collections.abc import Sequence
from typing import Any

from prefect import Flow, flow

from components.sampling.vllm.server import find_python
from components.types import Artifact
from flows import team, weave
from flows.cli import command, display, progress
from flows.cli.recipes import configure
from tasks import rehearsal
from tasks.base import Source, find_source
from tasks.chain import Chain
from tasks.config import TrainConfig
from tasks.curate import curate
from tasks.evaluate import make_banks, score_held_out
from tasks.examples import env_banks, log_banks, make_examples, require_logs
from tasks.logs_config import TuneConfig
from tasks.merge import merge
from tasks.online import online_steps
from tasks.results import report_held_out, report_judges, report_model
from tasks.resume import inherit
from tasks.rounds import find_logs, report_rounds, rounds
from tasks.swarm_config import TeamConfig
from tasks.training_run import RecipeRun, TrainingRun
from tasks.tuning_run import TuningRun, tuning_steps
from tasks.validate import validate
from tasks.weave_config import WeaveConfig

log = logging.getLogger("flows")


@flow(name="train_recipe", validate_parameters=False)
def train_recipe(run: TrainingRun) -> None:
    with run.opened(), progress.TrainingBar(run) as bar:
        run.prepare()
        run.begin_training(run.config.train.steps)
        banks = make_banks(run)

        # Each step is rollout -> judge -> filter -> update. The proxy picks among checkpoints.
        chain = Chain(run, online_steps, banks["proxy"], bar.segment)
        if run.rehearsing:
            rehearsal.rehearse_stop(run, chain)
        _train_and_score(run, chain, banks, bar, first=run)
        report_judges(run, chain.path)
        if run.rehearsing:
            run.summary["estimate"] = rehearsal.estimate(
                run, run.rehearsing, chain.path, run.results
            )


@flow(name="train_recipe", validate_parameters=False)
def train_on_logs(run: TuningRun) -> None:
    with run.opened(), progress.TrainingBar(run) as bar:
        run.prepare()
        banks, withheld = env_banks(run) if run.env else ({}, [])

        bar.doing("curating")
        curated = curate(run, find_logs(run), withheld, ask_again=False)  # read -> judge -> filter
        run.judged = curated.judged
        display.funnel(run.summary)
        require_logs(curated)
        if not run.env:
            banks, withheld = log_banks(run, curated)
        run.begin_tuning(make_examples(run, curated, withheld))

        chain = Chain(run, tuning_steps, banks["proxy"], bar.segment)
        _train_and_score(run, chain, banks, bar, first=[*run.earlier, run][0])
        report_rounds(run)
        run.conclude(curated.filtered)


def _train_and_score(
    run: RecipeRun[Any],
    chain: Chain,
    banks: dict[str, Artifact],
    bar: progress.TrainingBar,
    first: RecipeRun[Any],
) -> None:
    """Train -> merge -> validate -> evaluate, against the base of the `first` round."""
    proxy, model = chain.train(lambda best, proxy: (proxy, merge(run, checkpoint=best)))
    run.unload()

    bar.doing("validating")
    receipt = validate(run, model=model)
    report_model(run, model, receipt, proxy)

    bar.doing("evaluating")
    base, bank = (first.base, first.base_folder), banks.get("held_out")
    held_out = score_held_out(run, model, base, bank) if bank else {}
    report_held_out(run, held_out)
    run.conclude(receipt, proxy, *held_out.values())
    run.results = [proxy, model, receipt]


def start(config: TrainConfig | TuneConfig | TeamConfig) -> dict[str, Any]:
    if isinstance(config, TeamConfig):
        return team.start(config)
    if config.sampler.name == "vllm" and not config.sampler.urls and config.samples():
        find_python(config.sampler)  # Before the model is downloaded.
    name, source = config.run_name(config.recipe), find_source(config.model, config.seed)
    if isinstance(config, WeaveConfig):
        show(final := weave.train(config, name, source, train_on_logs))
        return final.summary
    if isinstance(config, TuneConfig):
        for run in rounds(config, name, source, scope=None):
            _launch(run, train_on_logs)
        return run.summary
    return _launch(_online_run(config, name, source), train_recipe)


def _online_run(config: TrainConfig, name: str, source: Source) -> TrainingRun:
    if config.rehearse:
        scope = f"rehearsal of {config.digest()} on {platform.node()}"  # Any setting may cost time.
        run = TrainingRun(rehearsal.shortened(config), f"{name}-rehearsal", source, scope)
        run.rehearsing = config
    else:
        run = TrainingRun(config, name, source, scope=None)
        inherit(run)
    return run


def _launch(run: RecipeRun[Any], recipe: Flow[Any, None]) -> dict[str, Any]:
    for warning in run.env.warnings() if run.env else ():
        log.warning(warning)
    run.launch(recipe)
    show(run)
    return run.summary


def show(run: RecipeRun[Any]) -> None:
    summary = run.summary
    proxy, held_out = summary["evaluation"]["proxy"], summary["evaluation"]["held_out"]
    rows = {"held-out, trained": held_out["trained"], "held-out, untrained": held_out["base"]}
    rows |= {"held-out, random": held_out["random"]} if run.env and run.env.has_baseline() else {}
    if has_model := bool(summary["model_path"]):
        rows[f"proxy, step {summary['selected_step']}"] = proxy
    display.scores(rows)
    display.benchmark(summary.get("benchmark", {}))
    display.calls(summary.get("calls", {}))
    reason = f": {summary['stop_reason']}" if summary["stop_reason"] else ""
    stages, registered = summary["stages"], summary.get("registered")
    display.facts(
        {
            "status": f"{summary['status']} at step {summary['steps']}{reason}",
            "cached": f"{sum(stage['cached'] for stage in stages)} of {len(stages)} stages",
            "estimate": summary.get("estimate") and _describe(summary["estimate"]),
            "model": run.folder.path / "model" if has_model else None,
            "registry": registered and "{name} version {version}: {verdict}".format(**registered),
            "report": run.folder.path / "report.html",
            "summary": run.folder.path / "summary.json",
        }
    )


def _describe(estimate: dict[str, Any]) -> str:
    memory = ", ".join(f"{n / 1e9:.1f} GB on {at}" for at, n in estimate["memory_bytes"].items())
    disk = (
        f"{estimate['disk_bytes'] / 1e9:.2f} GB of the {estimate['free_disk_bytes'] / 1e9:.0f} free"
    )
    time = f"{estimate['steps']} steps in {estimate['minutes']:.0f} minutes"
    return f"{time}; memory {memory}; disk {disk}"


def main(arguments: Sequence[str]) -> int:
    return command("train_recipe", __doc__, arguments, configure, start)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
