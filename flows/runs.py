"""List the runs under a home, show one, delete some, and free the disk.

python -m flows.runs [show=NAME] [delete=NAME] [gc=true]
"""

if __name__ == "__main__":  # The command reads its arguments before it pays for the imports below.
    from flows.cli import run_and_exit

    run_and_exit("runs")

from collections.abc import Sequence

from rich.filesize import decimal

from components.common.errors import RollforgeError
from flows.cli import command, output
from flows.cli.configs import configure_runs as configure
from flows.cli.listing import list_runs, show_run
from tasks.runtime.cleanup.delete import delete_runs
from tasks.runtime.cleanup.needs import disk_bytes
from tasks.runtime.folders import RunFolder
from tasks.runtime.moving import settle


def start(arguments: list[str]) -> None:
    config = configure(arguments)
    if not (config.home / "runs").is_dir():
        raise RollforgeError(f"home={config.home}: no run has been started there")
    settle(config.home)
    before = disk_bytes([config.home]) if config.gc else 0
    if config.show:
        show_run(RunFolder.require(config.home, config.show, "show"))
    if config.delete:
        output.facts({"deleted": ", ".join(delete_runs(config.home, config.delete))})
        output.facts({"note": None if config.gc else "gc=true frees their models and history"})
    if config.gc:
        from tasks.runtime.cleanup.garbage import collect_garbage  # It imports Prefect and MLflow.

        collect_garbage(config.home)
        after = disk_bytes([config.home])
        freed = f"{decimal(max(0, before - after))}; {config.home} now takes {decimal(after)}"
        output.facts({"freed": freed})
    if not (config.show or config.delete or config.gc):
        list_runs(config.home)


def main(arguments: Sequence[str]) -> int:
    return command("runs", arguments)
