"""What every command has in common: its flags, its help and its exit status.

A command imports in three steps, each only when the one before has found nothing to answer:
this module for `--help`, `jobs` for the config and its errors, and then the flow.
"""

import argparse
import ast
import gc
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import NoReturn

from components.common.garbage import collector_paused
from flows.cli import config_dirs
from flows.cli.head_start import server_for_likely_home

FLOWS = (
    *("train_recipe", "evaluate", "export", "chat"),
    *("curate", "compare", "replay", "swarm", "serve", "runs"),
)


def rollforge() -> NoReturn:
    """`rollforge FLOW ...`, which a `tasks.py` in the working folder cannot shadow."""
    parser = argparse.ArgumentParser(prog="rollforge")
    parser.add_argument("flow", choices=FLOWS)
    run_and_exit(parser.parse_args(sys.argv[1:2]).flow, first=2)


def run_and_exit(flow: str, first: int = 1) -> NoReturn:
    """Runs a command on this process's arguments, from the `first` on."""
    status = command(flow, sys.argv[first:])
    gc.freeze()  # As it exits, Python would search the libraries' objects for garbage many times.
    sys.exit(status)


def command(flow: str, arguments: Sequence[str]) -> int:
    """Returns the exit status."""
    parser = argparse.ArgumentParser(
        f"rollforge {flow}",
        description=docstring(flow),
        formatter_class=argparse.RawTextHelpFormatter,
        parents=[config_dirs.PARSER],
    )
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep, as in seed=0,1,2")
    parser.add_argument("-c", "--cfg", choices=["job"], help="print every setting, and exit")
    given = parser.parse_intermixed_args(arguments)
    with nullcontext() if given.cfg else server_for_likely_home(flow, given.overrides):
        with collector_paused():
            from flows.cli.jobs import run_jobs
        return run_jobs(flow, given)


def docstring(flow: str) -> str:
    source = Path(__file__).parents[1] / f"{flow}.py"
    return ast.get_docstring(ast.parse(source.read_bytes())) or ""
