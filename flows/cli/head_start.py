"""Starts Prefect's server on another core, while this process is still importing."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from pathlib import Path

from components.common.errors import RollforgeError
from tasks.config.command import CommandConfig, parse
from tasks.runtime.prefect_server import has_database, started_early

RECORD_NO_RUN = ("chat", "serve", "runs")


def server_for(flow: str, home: Path) -> AbstractContextManager[object]:
    return nullcontext() if flow in RECORD_NO_RUN else started_early(home)


def server_for_likely_home(flow: str, arguments: Sequence[str]) -> AbstractContextManager[object]:
    """For when the config is yet to be read. A guess makes no new home, and reports no error."""
    given = dict(text.split("=", 1) for text in arguments if text.startswith("home="))
    with ExitStack() as stack, suppress(RollforgeError, OSError):
        home = parse(CommandConfig, given).home
        if has_database(home) and _has_another_core():
            stack.enter_context(server_for(flow, home))
            return stack.pop_all()
    return nullcontext()


def _has_another_core() -> bool:
    """With one core, the server would delay the answer to a mistake in the config."""
    return not hasattr(os, "sched_getaffinity") or len(os.sched_getaffinity(0)) > 1
