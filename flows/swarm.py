"""Serve one model to your own agent, and train it on the rewards that the agent reports.

python -m flows.swarm +recipe=sokoban_grpo [role=NAME] [port=8642] [rollout.groups=8]
"""

import sys
from collections.abc import Sequence
from typing import Any

from prefect import flow

from components.io.files import write_json
from components.sampling.vllm.server import find_python
from components.types import Artifact
from flows.cli import command, display, progress
from flows.cli.recipes import configure_server
from tasks.base import find_source
from tasks.chain import Chain
from tasks.merge import merge
from tasks.results import report_model
from tasks.resume import inherit
from tasks.swarm_config import SwarmConfig
from tasks.swarm_run import SwarmRun, make_server, swarm_steps
from tasks.validate import validate


@flow(name="swarm", validate_parameters=False)
def swarm(run: SwarmRun) -> None:
    with run.opened(), progress.SwarmView(run) as view:
        write_json(run.folder.path / "server.json", {"url": run.server.url})
        if run.config.parent_run_id:
            run.tracker.set_parent(run.config.parent_run_id)
        run.prepare()
        run.begin_training(0 if run.config.frozen else run.config.train.steps)

        def serve_until_stopped(last: Artifact, _proxy: None) -> Artifact | None:
            if not run.server.pool.stopping:
                run.serve(run.trainer_at(last).player, last.info["step"], groups=None)
            return None if run.config.frozen else merge(run, checkpoint=last)

        # Each step is the clients' episodes -> judge -> filter -> update.
        model = Chain(run, swarm_steps, None, view.segment).train(serve_until_stopped)
        run.unload()
        if model:
            receipt = validate(run, model=model)
            report_model(run, model, receipt, proxy=None)
            run.conclude(receipt)
        run.summary["episodes"] = run.server.status().counts


def start(config: SwarmConfig) -> dict[str, Any]:
    server = make_server(config)  # First, so that clients wait rather than fail.
    summary: dict[str, Any] = {"status": "failed", "stop_reason": "the server did not start"}
    try:
        if config.sampler.name == "vllm" and not config.sampler.urls:
            find_python(config.sampler)
        name = config.run_name("-".join(filter(None, ["swarm", config.recipe, config.role])))
        run = SwarmRun(config, name, find_source(config.model, config.seed), server)
        summary = run.summary
        inherit(run)
        display.say(f"Listening on {server.url}")
        run.launch(swarm)
    finally:
        server.close(summary)
    model = summary["model_path"] and run.folder.path / "model"
    status = f"{summary['status']} at step {summary['steps']}"
    display.facts({"status": status, "model": model, "summary": run.folder.path / "summary.json"})
    return summary


def main(arguments: Sequence[str]) -> int:
    return command("swarm", __doc__, arguments, configure_server, start)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
