"""Start the UIs of Prefect and MLflow, and run what is asked for in Prefect's.

python -m flows.serve [home=outputs] [prefect_port=4200] [mlflow_port=5000]
"""

if __name__ == "__main__":  # The command reads its arguments before it pays for the imports below.
    from flows.cli import run_and_exit

    run_and_exit("serve")

import asyncio
import json
import logging
import os
from collections.abc import Sequence
from contextlib import chdir
from pathlib import Path
from typing import Any

from prefect import flow, get_client
from prefect.client.schemas.actions import DeploymentUpdate
from prefect.runner import Runner
from prefect.runtime import deployment, flow_run
from prefect.settings import PREFECT_RUNNER_POLL_FREQUENCY, temporary_settings
from prefect.types.entrypoint import EntrypointType

from components.common.errors import RollforgeError
from components.common.interrupt import Interrupted
from flows.cli import command, config_dirs, deployments, output
from flows.cli.configs import configure_serve as configure
from flows.cli.errors import explanation, users_traceback
from flows.cli.jobs import jobs_of, start_job
from flows.cli.overrides import key_of, split_typed
from tasks.config.command import ServeConfig
from tasks.runtime import flow_runs
from tasks.runtime.flow_page import page_log
from tasks.runtime.tracking import home_tag
from tasks.runtime.ui import user_interfaces

# A served run is another process. This variable tells it what `serve` was started with.
_SERVED = "ROLLFORGE_SERVED"


@flow(name="rollforge")
@flow_runs.ends_cleanly
def run_command(
    arguments: list[str], name: str | None = None, command: deployments.Command | None = None
) -> None:
    """Runs a command as this very flow run. The deployment's name says which, by default."""
    folder, home, config_folders, suffix = json.loads(os.environ[_SERVED])
    name = name or str(deployment.name).removesuffix(suffix)
    command = command or deployments.command_of(name)
    with (
        chdir(folder),
        flow_runs.served(Path(home)),
        output.own_output_only(),
        output.diverted_to(page_log()),
    ):
        try:
            recipe = [f"+recipe={name}"] if command == "train_recipe" else []
            flags, typed = config_dirs.PARSER.parse_known_args(split_typed(arguments))
            config_dirs.use([*config_folders, *flags.config_dir])
            own = [text for text in typed if text not in ("-m", "--multirun")]
            given = [*recipe, f"home={home}", *own, *_name_unless_in(own)]
            for job in jobs_of(command, given, multirun=own != typed):
                start_job(command, job)
        except Interrupted:
            output.say(flow_runs.how_to_carry_on())
            raise
        except Exception as error:
            if (message := explanation(error) or users_traceback(error)) is None:
                raise
            output.say(f"error: {message}", logging.ERROR)
            raise RollforgeError(message) from error


def _name_unless_in(arguments: list[str]) -> list[str]:
    """The run takes the name that it has in Prefect, which is a field of the form."""
    return [] if "run.name" in map(key_of, arguments) else [f"run.name={flow_run.name}"]


def start(arguments: list[str]) -> None:
    config = configure(arguments)
    folders = [str(folder) for folder in config_dirs.own_folders]
    # On a team's server, another home's deployments of the same names would replace ours.
    suffix = f"-{home_tag(config.home)}" if os.environ.get("PREFECT_API_URL") else ""
    with user_interfaces(config.home, config.prefect_port, config.mlflow_port) as urls:
        os.environ["PREFECT_API_URL"] = urls["api"]
        os.environ[_SERVED] = json.dumps([str(Path.cwd()), str(config.home), folders, suffix])
        settings: Any = {PREFECT_RUNNER_POLL_FREQUENCY: 3}
        # Prefect imports this module from the working folder, where a tasks.py may hide ours.
        with temporary_settings(settings), chdir(Path(__file__).parents[1]):
            asyncio.run(_serve(config, urls, suffix))


async def _serve(config: ServeConfig, urls: dict[str, str], suffix: str) -> None:
    """Schedules and edited arguments outlast a restart."""
    runner = Runner("rollforge", limit=config.at_once, pause_on_shutdown=False)
    for offer in deployments.offered():
        served = await run_command.ato_deployment(
            offer.name + suffix,
            description=offer.description,
            parameters={"arguments": []},
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        # Prefect overwrites each field that is set, even to nothing. These are the user's to edit.
        served.model_fields_set.difference_update({"schedules", "parameters"})
        added = await runner.aadd_deployment(served)
        async with get_client() as client:
            form = DeploymentUpdate(parameter_openapi_schema=offer.form)
            await client.update_deployment(added, form)
    output.facts({"Prefect": f"{urls['prefect']}/deployments", "MLflow": urls["mlflow"]})
    await runner.start()


def main(arguments: Sequence[str]) -> int:
    return command("serve", arguments)
