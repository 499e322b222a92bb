"""Runs side by side, grouped over seeds, each group tested against the first.

python -m flows.compare runs=[A,B] [split=proxy]
"""

import sys
from collections.abc import Sequence
from typing import Any

from prefect import flow

from components.evaluation import comparison
from flows.cli import command, display, overrides
from tasks.compare import find_runs, read_entries
from tasks.config import CompareConfig, parse
from tasks.runtime.run import Run


@flow(name="compare", validate_parameters=False)
def compare(run: Run[CompareConfig]) -> None:
    with run.opened():
        split, entries = read_entries(folders := find_runs(run.config), run.config.split)
        metric = (folders[0].summary() or {})["evaluation"]["proxy"]["metric"]
        result = {"split": split, "metric": metric, "groups": comparison.compare(entries)}
        run.track(artifact := run.store.put_json("comparison", [], result))
        run.summary |= result
        run.conclude(artifact)


def start(config: CompareConfig) -> dict[str, Any]:
    ids = [folder.record()["id"] for folder in find_runs(config)]
    run = Run(config, config.run_name("compare"), {"runs": ids})
    run.launch(compare)
    show(run.summary)
    display.facts({"report": run.folder.path / "report.html"})
    display.facts({"summary": run.folder.path / "summary.json"})
    return run.summary


def show(summary: dict[str, Any]) -> None:
    split, groups = summary["split"].replace("_", "-"), summary["groups"]
    columns = ["runs", split, "by seed", "difference", "p, problems", "p, seeds", "verdict"]
    display.table(columns, (_row(group, summary["metric"] != "reward") for group in groups))
    for group in groups:
        name, changed = group["runs"][0], group["changed"]
        for key, (first, other) in changed.items():
            display.facts({"differs": f"{name}: {key} is {other}, not {first}"})
        if len(changed) > 1:
            several = f"{len(changed)} settings changed at once, so no gap can be put down to one"
            display.facts({"note": f"{name}: {several}"})
        for run, status in zip(group["runs"], group["statuses"], strict=True):
            display.facts(
                {"note": f"{run} {status.replace('_', ' ')}" if status != "completed" else None}
            )
    chosen = "; they also chose the checkpoints, so they flatter" if split == "proxy" else ""
    display.facts({"scored on": f"{groups[0]['n']} {split} problems that all runs share{chosen}"})


def _row(group: dict[str, Any], shares: bool) -> list[str]:
    scale, form = (100, ".1f") if shares else (1, ".3f")
    more = f" +{len(group['runs']) - 1}" if len(group["runs"]) > 1 else ""
    by_seed = " ".join(format(scale * mean, form) for mean in group["by_seed"])
    cells = [group["runs"][0] + more, format(group["mean"], ".1%" if shares else form), by_seed]
    if test := group["versus_first"]:
        low, high = (scale * end for end in test["ci95"])
        cells.append(f"{scale * test['difference']:+{form}} ({low:+{form}} to {high:+{form}})")
        cells += ["-" if p is None else f"{p:.2g}" for p in (test["p_problems"], test["p_seeds"])]
        cells.append(test["verdict"])
    return cells


def configure(arguments: list[str]) -> CompareConfig:
    return parse(CompareConfig, overrides.load("command", arguments, groups=[]))


def main(arguments: Sequence[str]) -> int:
    return command("compare", __doc__, arguments, configure, start)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
