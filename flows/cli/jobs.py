"""Runs a command's jobs: one, or those of a multirun."""

import importlib
import re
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
            for job in jobs_of(flow, given.overrides, given.multirun):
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
    """If the arguments have mistakes, the error has a line for each.

    One mistake may hide others, so the arguments that were named are left out for another try.
    """
    try:
        return CONFIGURE[flow](arguments)
    except RollforgeError as error:
        mistakes = _mistakes(flow, arguments, str(error).splitlines())
        if mistakes == str(error).splitlines():
            raise
        raise RollforgeError("\n".join(mistakes)) from error


def _mistakes(flow: str, arguments: list[str], found: list[str]) -> list[str]:
    # The keys of a group that was not found go with it, or they would all seem unknown.
    named = tuple(f"{key}." for key in map(overrides.key_of, arguments) if _is_named(key, found))
    others = [text for text in arguments if not f"{overrides.key_of(text)}.".startswith(named)]
    try:
        if named:
            CONFIGURE[flow](others)
    except RollforgeError as error:
        # A line about no argument, such as a missing one, may only follow from those left out.
        keys = [overrides.key_of(text) for text in others]
        lines = str(error).splitlines()
        more = [line for line in lines if any(_is_named(key, [line]) for key in keys)]
        return list(dict.fromkeys([*found, *_mistakes(flow, others, more)]))
    return found


def _is_named(key: str, lines: list[str]) -> bool:
    return any(re.match(rf"(phases\.\w+: )?\+*{re.escape(key)}[=:]", line) for line in lines)


def jobs_of(flow: str, arguments: list[str], multirun: bool) -> list[list[str]]:
    if not multirun:
        return [arguments]
    jobs = overrides.sweep(arguments)
    return _named_apart(jobs, [configured(flow, job).run.name for job in jobs])


def _named_apart(jobs: list[list[str]], names: list[str | None]) -> list[list[str]]:
    """Jobs that were given one name are numbered, as Hydra numbers their folders."""
    return [
        [*job, f"run.name={name}-{number}"] if name and names.count(name) > 1 else job
        for number, (job, name) in enumerate(zip(jobs, names, strict=True))
    ]
