"""Weave's rounds: run, judge, sleep, filter, SFT, DPO, validate, and adopt or not.

Each round is three runs: its traces, its SFT and its DPO. A last run scores the adopted model.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from prefect import Flow, flow

from components.sandbox import bubblewrap
from components.types import Artifact
from flows.cli import display
from tasks.base import Source, find_source
from tasks.evaluate import make_banks, score_held_out, score_model
from tasks.results import report_held_out, report_model
from tasks.runtime.services import one_prefect
from tasks.tuning_run import TuningRun
from tasks.weave import WeaveRun, lessons, make_traces
from tasks.weave_config import WeaveConfig


@dataclass
class Holder:
    """The model that stands: the base, until a round's is adopted."""

    source: Source
    proxy: dict[str, Any] | None = None
    run: TuningRun | None = None


def is_adopted(proxy: dict[str, Any], holder: dict[str, Any]) -> bool:
    return bool(proxy["mean"] >= holder["mean"])


def _traces(run: WeaveRun, number: int, holder: Holder, made: dict[str, Artifact]) -> None:
    with run.opened():
        run.prepare()
        slept = make_traces(run, number)
        for method in ("sft", "dpo") if run.config.dpo else ("sft",):
            made[method] = lessons(run, slept=slept, method=method)
        run.unload()
        if holder.proxy is None:
            bank = make_banks(run)["proxy"]
            scored = score_model(run, model=run.base, folder=run.base_folder, bank=bank)
            holder.proxy = scored.info["score"]
        run.conclude(*made.values())


def _result(run: WeaveRun, holder: Holder, rounds: list[dict[str, Any]]) -> None:
    with run.opened():
        run.prepare()
        run.summary |= {"rounds": rounds, "steps": sum(one["steps"] for one in rounds)}
        bank = make_banks(run).get("held_out")
        if holder.run is None:
            run.summary["stop_reason"] = "no round's model was as good as the base on the proxy"
            base_alone = bank and score_model(
                run, model=run.base, folder=run.base_folder, bank=bank
            )
            report_held_out(run, {"base": base_alone} if base_alone else {})
            run.conclude(base_alone or run.base)
            return
        proxy, model, receipt = holder.run.results
        for artifact in holder.run.results:
            run.track(artifact)
        report_model(run, model, receipt, proxy)
        base: tuple[Artifact, Path] = run.base, run.base_folder
        held_out = score_held_out(run, model, base, bank) if bank else {}
        report_held_out(run, held_out)
        run.conclude(receipt, proxy, *held_out.values())


def _launch(run: WeaveRun, name: str, body: Callable[[WeaveRun], None]) -> None:
    run.launch(flow(name=name, validate_parameters=False)(lambda run: body(run)))


def train(config: WeaveConfig, name: str, base: Source, tune: Flow[Any, None]) -> WeaveRun:
    """`tune` is the flow that trains on logs."""
    final, holder = WeaveRun(config, name, base), Holder(base)
    if final.env.sandbox != "none":
        bubblewrap.find()
    for warning in final.env.warnings():
        logging.getLogger("flows").warning(warning)
    with one_prefect(config.home, name):
        rounds = [_round(config, name, n, holder, tune) for n in range(1, config.rounds + 1)]
    _launch(final, "train_recipe", partial(_result, holder=holder, rounds=rounds))
    return final


def _round(
    config: WeaveConfig, name: str, number: int, holder: Holder, tune: Flow[Any, None]
) -> dict[str, Any]:
    name, source = f"{name}-round-{number}", holder.source
    made: dict[str, Artifact] = {}
    display.say(f"round {number} of {config.rounds}: run, judge and sleep")
    played = WeaveRun(config, f"{name}-traces", source)
    _launch(played, "weave_traces", partial(_traces, number=number, holder=holder, made=made))
    assert holder.proxy
    report = {"traces": played.summary["traces"], "proxy": {"before": holder.proxy}}
    report |= {"adopted": None, "steps": 0}
    for method, logs in made.items():
        if not logs.info["blocks"]:
            display.say(f"round {number} has nothing for {method.upper()} to learn from")
            continue
        run = TuningRun(config.tuning(method), f"{name}-{method}", source, logs=logs)
        run.registers = False  # Only the model that is adopted in the end.
        run.launch(tune)
        source = find_source(config.model.model_copy(update={"path": run.summary["model_path"]}))
        proxy = report["proxy"][method] = run.summary["evaluation"]["proxy"]
        report["steps"] += run.summary["steps"]
        if is_adopted(proxy, holder.proxy):
            holder.source, holder.proxy, holder.run = source, proxy, run
            report["adopted"] = run.folder.name
    scores = ", ".join(f"{when} {display.figure(s)}" for when, s in report["proxy"].items())
    display.say(f"round {number}: proxy {scores}; adopted {report['adopted'] or 'nothing'}")
    return report
