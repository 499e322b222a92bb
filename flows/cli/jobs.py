"""Runs a command's jobs: one, or those of a multirun."""

import importlib
import signal
from argparse import Namespace
from contextlib import nullcontext
from typing import Any

from omegaconf import OmegaConf

from components.common.errors import RollforgeError
from components.common.garbage import collector_paused
from components.common.interrupt import Interrupted
from flows.cli import config_dirs, output, overrides
from flows.cli.configs import CONFIGURE
from flows.cli.errors import blaming_a_full_disk, explanation, users_traceback
from flows.cli.head_start import RECORD_NO_RUN, server_for
from tasks.config.command import CommandConfig
from tasks.runtime.invocation import invoked


def run_jobs(flow: str, given: Namespace) -> int:
    """Returns the exit status. Every job is configured before the first one starts."""
    with output.own_output_only():
        try:
            config_dirs.use(given.config_dir)
            jobs = overrides.sweep(given.overrides) if given.multirun else [given.overrides]
            if given.multirun:
                jobs = _named_apart(jobs, [configured(flow, job).run.name for job in jobs])
            for job in jobs:
                if given.cfg:
                    print(OmegaConf.to_yaml(configured(flow, job).dump()))
                else:
                    start_job(flow, job)
        except (Interrupted, KeyboardInterrupt) as stop:
            received = getattr(stop, "received", signal.SIGINT)
            output.say(f"Stopped by {received.name}. Run the same command again to carry on.")
            return 128 + received
        except Exception as error:
            if (message := explanation(error) or users_traceback(error)) is None:
                raise
            output.say(f"error: {message}")
            return 1
    return 0


def start_job(flow: str, arguments: list[str]) -> Any:
    """Imports the flow only once its config is good, and while Prefect's server is starting."""
    folders = [f"--config-dir={folder}" for folder in config_dirs.own_folders]
    with invoked(flow, [*arguments, *folders]):
        home = configured(flow, arguments).home
        status_lines = nullcontext() if flow in RECORD_NO_RUN else output.never_silent()
        with blaming_a_full_disk(home), server_for(flow, home), status_lines:
            with collector_paused():
                module = importlib.import_module(f"flows.{flow}")
            return module.start(arguments)


def configured(flow: str, arguments: list[str]) -> CommandConfig:
    """If the arguments have mistakes, the error has a line for each."""
    readable, mistakes = overrides.without_unreadable(arguments)
    lost_recipe = "recipe" in {*map(overrides.key_of, arguments)} - {
        *map(overrides.key_of, readable)
    }
    try:
        if not lost_recipe:
            config = CONFIGURE[flow](readable)
    except RollforgeError as error:
        if not mistakes:
            raise
        mistakes.append(str(error))
    if mistakes:
        raise RollforgeError("\n".join(mistakes))
    return config


def _named_apart(jobs: list[list[str]], names: list[str | None]) -> list[list[str]]:
    """Jobs that were given one name are numbered, as Hydra numbers their folders."""
    return [
        [*job, f"run.name={name}-{number}"] if name and names.count(name) > 1 else job
        for number, (job, name) in enumerate(zip(jobs, names, strict=True))
    ]
