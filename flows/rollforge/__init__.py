"""Rollforge from Python. Each function runs the same flow as the command of that name.

    import rollforge

    result = rollforge.train("sokoban_grpo", ["model=tiny", "train.steps=20"], name="a")
    result.summary, result.model_path, result.episodes()

`overrides` are the command's arguments, `--config-dir=DIR` included. A mistake raises
`RollforgeError` with the message that the command would print.
"""

import asyncio
import gc
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import flows  # noqa: F401  It turns off telemetry, and checks that no file hides our packages.
from components.common.errors import RollforgeError

if TYPE_CHECKING:
    import polars as pl

__all__ = ["Result", "RollforgeError", "curate", "evaluate", "read_logs", "runs", "train"]

Place = str | os.PathLike[str]


@dataclass(frozen=True)
class Result:
    """A run, as its folder holds it."""

    name: str
    path: Path  # The run's folder.
    summary: dict[str, Any] = field(repr=False)  # Its summary.json.

    @property
    def model_path(self) -> Path | None:
        """The Hugging Face folder of its validated model, if it has one."""
        link = self.path / "model"
        return link.resolve() if link.exists() else None

    def episodes(self) -> "pl.DataFrame":
        """A row for each episode that its model was scored on: held-out, or else on the proxy.

        A run that scored none gives those of its last step, or else the logs that it kept.
        """
        from tasks.runtime.episodes import episodes_of
        from tasks.runtime.folders import RunFolder

        return episodes_of(RunFolder(self.path), self.summary)


def train(
    recipe: str,
    overrides: Sequence[str] = (),
    *,
    home: Place | None = None,
    name: str | None = None,
    data: Any = None,
    validation_data: Any = None,
    test_data: Any = None,
    rewards: Sequence[Callable[..., Any]] | Callable[..., Any] | None = None,
    env: Any = None,
    agent: Callable[..., Any] | None = None,
) -> Result:
    """Trains a recipe. Calling it again carries on after a stop, or returns the cached result.

    The three kinds of data are lists of dictionaries, datasets, tables or paths. `rewards`, `env`
    and `agent` may be defined anywhere, including a notebook's cell.
    """
    from components.io.text_files import user_path
    from flows.cli.objects import arguments_for

    tables = {"data": data, "validation_data": validation_data, "test_data": test_data}
    tables = {key: rows for key, rows in tables.items() if rows is not None}
    homes = [text.partition("=")[2] for text in overrides if text.startswith("home=")]
    folder = user_path(os.fspath(home or [*homes, "outputs"][0])).resolve()
    _use_config_dirs(overrides)  # This reloads edited modules, before their objects are named.
    own = arguments_for(folder, overrides, tables, rewards, env, agent)
    return _run("train_recipe", [f"+recipe={recipe}", *own], overrides, home, name)


def evaluate(
    source: Place | Result,
    overrides: Sequence[str] = (),
    *,
    home: Place | None = None,
    name: str | None = None,
) -> Result:
    """Scores a run's model, a model folder or a Hub model."""
    if isinstance(source, Result):
        home = home or source.path.parents[1]
        source = source.path
    return _run("evaluate", [_argument("source", source)], overrides, home, name)


def curate(
    input: Place | Sequence[Place],
    overrides: Sequence[str] = (),
    *,
    home: Place | None = None,
    name: str | None = None,
) -> Result:
    """Reads, judges and filters the logs in files, folders or globs."""
    from flows.cli.overrides import quoted

    listed = ",".join(map(quoted, _paths(input)))
    given = f"input={listed}" if isinstance(input, str | os.PathLike) else f"input=[{listed}]"
    return _run("curate", [given], overrides, home, name)


def runs(home: Place = "outputs") -> list[Result]:
    """Every run under `home`, by name. One that has left no summary yet has only a `status`."""
    from components.io.text_files import user_path
    from tasks.runtime.folders import RunFolder

    folders = RunFolder.all(user_path(os.fspath(home)).resolve())
    return [
        Result(f.name, f.path, f.summary() or {"status": "running" if f.is_running() else "failed"})
        for f in folders
    ]


def read_logs(
    input: Place | Sequence[Place],
    *,
    max_bad_share: float = 0.2,
    reader: Callable[[Any], Any] | None = None,
) -> Iterator[dict[str, Any]]:
    """Yields each log in files, folders or globs, as a row of `kept.jsonl`. No server is started.

    Records that cannot be read are skipped with a warning at the end, or an error if there are
    more of them than `max_bad_share`. `reader` is a function, as `read.reader` names one.
    """
    from components.logs.inputs import find_logs
    from components.logs.reading import read_logs_as_rows

    return read_logs_as_rows(find_logs(_paths(input)), max_bad_share, reader)


def _run(
    flow: str, first: list[str], overrides: Sequence[str], home: Place | None, name: str | None
) -> Result:
    from flows.cli import output
    from flows.cli.errors import explanation
    from flows.cli.jobs import start_job
    from tasks.runtime.inline import running_them

    arguments = _use_config_dirs(overrides)
    placed = [
        _argument(key, value) for key, value in {"home": home, "run.name": name}.items() if value
    ]
    gc.collect()  # The caller may have dropped a model, and the run passes over older garbage.
    try:
        with output.own_output_only(), running_them():
            folder = _outside_event_loop(lambda: start_job(flow, [*first, *arguments, *placed]))
    except RollforgeError as error:
        raise error.with_traceback(None) from None  # Our own frames would only bury the message.
    except Exception as error:
        if (message := explanation(error)) is None:
            raise
        raise RollforgeError(message) from error
    return Result(folder.name, folder.path, folder.summary())


def _use_config_dirs(overrides: Sequence[str]) -> list[str]:
    """Returns the other arguments."""
    from flows.cli import config_dirs

    if isinstance(overrides, str):
        raise RollforgeError(f'overrides is a list of arguments, as in ["{overrides}"]')
    flags, arguments = config_dirs.PARSER.parse_known_args(list(overrides))
    config_dirs.use(flags.config_dir)
    return arguments


def _outside_event_loop(work: Callable[[], Any]) -> Any:
    """A run starts event loops of its own, so beside a notebook's running loop it needs a thread.

    Either way, an interrupt saves a checkpoint and is then raised as KeyboardInterrupt.
    """
    from components.common.interrupt import Interrupt, Interrupted
    from components.common.threads import beside_this_thread
    from tasks.runtime.run import stop_request

    loop, interrupt, context = None, Interrupt(), copy_context()
    context.run(stop_request.set, interrupt)
    with suppress(RuntimeError):
        loop = asyncio.get_running_loop()
    try:
        if loop is None:
            return context.run(work)
        with interrupt.listening():
            return context.run(beside_this_thread, work)
    except Interrupted as stop:
        raise KeyboardInterrupt(f"{stop}. Call it again to carry on") from None


def _argument(key: str, value: Place) -> str:
    from flows.cli.overrides import quoted

    return f"{key}={quoted(os.fspath(value))}"


def _paths(given: Place | Sequence[Place]) -> list[str]:
    return (
        [os.fspath(given)]
        if isinstance(given, str | os.PathLike)
        else [os.fspath(g) for g in given]
    )
