"""Read, judge and filter logs, and export those that are kept.

python -m flows.curate input=FILE_DIR_OR_GLOB [judge=weighted] [filter=logs] [bank=tasks.jsonl]
"""

if __name__ == "__main__":  # The command reads its arguments before it pays for the imports below.
    from flows.cli import run_and_exit

    run_and_exit("curate")

from collections.abc import Sequence
from typing import Any

from prefect import flow

from components.envs.tools.task import read_tasks
from components.io.bad_records import split_off_bad
from components.io.text_files import user_path
from flows.cli import command, display
from flows.cli.configs import configure_curate as configure
from flows.cli.progress import followed
from tasks import curate as stages
from tasks.collect import collect
from tasks.config.logs import CurateConfig
from tasks.runtime.fingerprints import Fingerprint
from tasks.runtime.flow_runs import ends_cleanly
from tasks.runtime.folders import RunFolder
from tasks.runtime.run import Run, launch


@flow(name="curate")
@ends_cleanly
def curate(overrides: list[str]) -> dict[str, Any]:
    config = configure(overrides)
    files, withheld = _inputs(config)
    identity = {"input": Fingerprint([files, withheld]).digest()}
    run = Run(config.home, config.run_name("curate"), config.stored(), identity)
    with followed(run), run.opened():
        stages.curate(config, files or collect(config), withheld, retry_failures=True)
    return run.record.summary


def start(arguments: list[str]) -> RunFolder:
    config = configure(arguments)
    _inputs(config)  # A missing file or a bad bank is refused before anything starts.
    folder, summary = launch(curate, config.home, config.run_name("curate"), arguments)
    set_aside = ["unreadable.jsonl"] if summary["counts"]["unreadable"] else []
    display.files(folder, "kept.jsonl", "dropped.parquet", "summary.json", *set_aside)
    return folder


def _inputs(config: CurateConfig) -> tuple[list[Any], list[str]]:
    """The log files, and the ids of the tasks in `bank`."""
    files = config.input_files(config.home)
    found = read_tasks(user_path(config.bank), need_criteria=False) if config.bank else ()
    return files, sorted(
        task.problem().id for task in split_off_bad(found, config.read.max_bad_share)[0]
    )


def main(arguments: Sequence[str]) -> int:
    return command("curate", arguments)
