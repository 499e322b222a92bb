"""Reading logs of any format into one table."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from components.common.targets import Section, build
from components.io.files import FORMAT_VERSION
from components.logs import inputs, parallel
from components.logs.reading import read_files
from components.logs.table import tabulate, write_table
from components.types import Artifact
from tasks.collect import LOGS
from tasks.runtime.fingerprints import input_digest
from tasks.runtime.run import current_run
from tasks.runtime.stage import stage

Item = TypeVar("Item")


@stage("read", title="read the logs")
def read(
    source: list[Path] | Artifact,
    tokenizer: str | None,
    tokenizer_file: Path | None,
    reader: Section | None = None,
) -> Artifact:
    """`source` is the user's files, or collected logs. `tokenizer_file` is only for the key."""
    run, decode = current_run(), inputs.load_decoder(tokenizer) if tokenizer else None
    files, parents = ([], [source]) if isinstance(source, Artifact) else (source, [])
    info: dict[str, Any] = {"files": [(str(path), input_digest(path)) for path in files]}

    paths = [*files, *(run.store.path(collected) / LOGS for collected in parents)]

    def stoppable(items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            run.interrupt.check()
            yield item

    def write(folder: Path) -> None:
        if not (decode or reader) and parallel.is_worthwhile(paths):
            batches = parallel.tabulate_files(paths)
        else:
            records = read_files(paths, decode, build(reader) if reader and files else None)
            batches = tabulate(stoppable(records))
        info.update(write_table(stoppable(batches), folder))

    return run.store.put("logs", parents, write, info)


def write_parquet(table: pl.DataFrame, path: Path) -> None:
    table.write_parquet(path, metadata={"format_version": str(FORMAT_VERSION)})
