"""Train a recipe, from rollouts to a validated, evaluated model.

python -m flows.train_recipe +recipe=sokoban_grpo [model=tiny] [seed=1] [train.steps=50]
"""

import logging
import platform
import sys
from collections.abc import Sequence
from typing import Any

from prefect import flow

from components.sampling.vllm.server import find_python
from flows import display, overrides
from flows.cli import command
from tasks import rehearsal
from tasks.base import find_source
from tasks.budget import proxy_problems
from tasks.chain import Chain
from tasks.config import TrainConfig, parse
from tasks.evaluate import make_bank, score_held_out
from tasks.merge import merge
from tasks.results import report_held_out, report_model
from tasks.resume import inherit
from tasks.training_run import TrainingRun
from tasks.validate import validate

log = logging.getLogger("flows")


@flow(name="train_recipe", validate_parameters=False)
def train_recipe(run: TrainingRun) -> None:
    evaluation = run.config.evaluation
    with run.opened(), display.TrainingBar(run.config.train.steps) as bar:
        run.prepare()
        proxy_bank = make_bank(run, split="proxy", size=proxy_problems(run.config))
        held_out_bank = None
        if evaluation.held_out:
            held_out_bank = make_bank(run, split="held_out", size=evaluation.held_out_size)

        # Each step is rollout -> judge -> filter -> update. The proxy picks among checkpoints.
        run.on_step.append(bar.step)
        chain = Chain(run, proxy_bank, bar.segment)
        if run.rehearsing:
            rehearsal.rehearse_stop(run, chain)
        proxy, model = chain.train(lambda best, proxy: (proxy, merge(run, checkpoint=best)))
        run.unload()

        bar.doing("validating")
        receipt = validate(run, model=model)
        report_model(run, model, receipt, proxy)

        bar.doing("evaluating")
        held_out = score_held_out(run, model, held_out_bank) if held_out_bank else {}
        report_held_out(run, held_out)
        run.conclude(receipt, proxy, *held_out.values())
        if run.rehearsing:
            results = [proxy, model, receipt]
            run.summary["estimate"] = rehearsal.estimate(run, run.rehearsing, chain.path, results)


def start(config: TrainConfig) -> dict[str, Any]:
    if config.sampler.name == "vllm" and not config.sampler.urls:
        find_python(config.sampler)  # Before the model is downloaded.
    name, source = config.run_name(config.recipe), find_source(config.model, config.seed)
    if config.rehearse:
        scope = f"rehearsal of {config.digest()} on {platform.node()}"  # Any setting may cost time.
        run = TrainingRun(rehearsal.shortened(config), f"{name}-rehearsal", source, scope)
        run.rehearsing = config
    else:
        run = TrainingRun(config, name, source, scope=None)
        inherit(run)
    for warning in run.env.warnings():
        log.warning(warning)
    run.launch(train_recipe)
    show(run)
    return run.summary


def show(run: TrainingRun) -> None:
    summary = run.summary
    proxy, held_out = summary["evaluation"]["proxy"], summary["evaluation"]["held_out"]
    display.scores(
        {
            "held-out, trained": held_out["trained"],
            "held-out, untrained": held_out["base"],
            "held-out, random": held_out["random"],
            f"proxy, step {summary['selected_step']}": proxy,
        }
    )
    reason = f": {summary['stop_reason']}" if summary["stop_reason"] else ""
    stages = summary["stages"]
    display.facts(
        {
            "status": f"{summary['status']} at step {summary['steps']}{reason}",
            "cached": f"{sum(stage['cached'] for stage in stages)} of {len(stages)} stages",
            "estimate": summary.get("estimate") and _describe(summary["estimate"]),
            "model": run.folder.path / "model",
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


def configure(arguments: list[str]) -> TrainConfig:
    if any(argument.lstrip("+").startswith("model.path=") for argument in arguments):
        # The template in the model's file was chosen for that model, not for this one.
        arguments = ["model.chat_template=model", *arguments]
    return parse(TrainConfig, overrides.load("config", arguments))


def main(arguments: Sequence[str]) -> int:
    return command("train_recipe", __doc__, arguments, configure, start)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
