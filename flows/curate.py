"""Read, judge and filter logs, and export those that are kept.

python -m flows.curate input=FILE_DIR_OR_GLOB [judge=weighted] [filter=lenient] [bank=tasks.jsonl]
"""

import sys
from collections.abc import Sequence
from typing import Any

from prefect import flow

from components.envs.tools.task import read_tasks
from components.io.bad_records import sort_out
from components.io.files import json_digest
from components.io.text_files import user_path
from flows.cli import command, display, overrides
from tasks import curate as stages
from tasks.collect import collect
from tasks.config import parse
from tasks.logs_config import CurateConfig
from tasks.runtime.run import Run


class CurateRun(Run[CurateConfig]):
    """Finds its files and reads its bank at once, so that a bad one is refused before any work."""

    def __init__(self, config: CurateConfig) -> None:
        self.files = stages.find_input(config)
        found = read_tasks(user_path(config.bank), need_criteria=False) if config.bank else ()
        self.bank = sorted(t.problem().id for t in sort_out(found, config.read.max_bad_share)[0])
        identity = {"input": [digest for _, digest in self.files], "bank": json_digest(self.bank)}
        super().__init__(config, config.run_name("curate"), identity)


@flow(name="curate", validate_parameters=False)
def curate(run: CurateRun) -> None:
    with run.opened():
        source = run.config.collect.source
        logs = run.files or collect(run, source=source, round_number=1, model=None)
        run.conclude(stages.curate(run, logs, run.bank, ask_again=True).filtered)


def start(config: CurateConfig) -> dict[str, Any]:
    run = CurateRun(config)
    run.launch(curate)
    display.funnel(run.summary)
    names = {"kept": "kept.jsonl", "dropped": "dropped.parquet", "summary": "summary.json"}
    names |= {"set aside": "unreadable.jsonl"} if run.summary["counts"]["unreadable"] else {}
    display.facts({what: run.folder.path / name for what, name in names.items()})
    return run.summary


def configure(arguments: list[str]) -> CurateConfig:
    return parse(
        CurateConfig, overrides.load("curate", arguments, groups=["env", "judge", "filter"])
    )


def main(arguments: Sequence[str]) -> int:
    return command("curate", __doc__, arguments, configure, start)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
