"""Runs side by side, grouped over seeds, each group tested against the first.

python -m flows.compare runs=[A,B] [split=proxy]
"""

if __name__ == "__main__":  # The command reads its arguments before it pays for the imports below.
    from flows.cli import run_and_exit

    run_and_exit("compare")

from collections.abc import Sequence
from typing import Any

from prefect import flow

from components.evaluation import comparison
from flows.cli import command, display, output
from flows.cli.configs import configure_compare as configure
from flows.cli.progress import followed
from tasks.compare import find_runs, read_entries
from tasks.runtime.flow_runs import ends_cleanly
from tasks.runtime.folders import RunFolder
from tasks.runtime.run import Run, launch


@flow(name="compare")
@ends_cleanly
def compare(overrides: list[str]) -> dict[str, Any]:
    config = configure(overrides)
    folders = find_runs(config)
    identity = {"runs": [folder.record()["id"] for folder in folders]}
    run = Run(config.home, config.run_name("compare"), config.stored(), identity)
    with followed(run), run.opened():
        split, entries = read_entries(folders, config.split)
        metric = (folders[0].summary() or {})["evaluation"]["proxy"]["metric"]
        result = {"split": split, "metric": metric, "groups": comparison.compare(entries)}
        run.record.add_results(run.store.put_json("comparison", [], result))
        run.record.summary |= result
    return run.record.summary


def start(arguments: list[str]) -> RunFolder:
    config = configure(arguments)
    find_runs(config)  # An unknown run is refused before anything starts.
    folder, summary = launch(compare, config.home, config.run_name("compare"), arguments)
    show(summary)
    display.files(folder, "report.html", "summary.json")
    return folder


def show(summary: dict[str, Any]) -> None:
    split, groups = summary["split"].replace("_", "-"), summary["groups"]
    columns = ["runs", split, "by seed", "difference", "p, problems", "p, seeds", "verdict"]
    output.table(columns, (_row(group, summary["metric"] != "reward") for group in groups))
    for group in groups:
        name, changed = group["runs"][0], group["changed"]
        for key, (first, other) in changed.items():
            output.facts({"differs": f"{name}: {key} is {other}, not {first}"})
        if len(changed) > 1:
            several = f"{len(changed)} settings changed at once, so no gap can be put down to one"
            output.facts({"note": f"{name}: {several}"})
        for run, status in zip(group["runs"], group["statuses"], strict=True):
            output.facts(
                {"note": f"{run} {status.replace('_', ' ')}" if status != "completed" else None}
            )
    chosen = "; they also chose the checkpoints, so they flatter" if split == "proxy" else ""
    output.facts({"scored on": f"{groups[0]['n']} {split} problems that all runs share{chosen}"})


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


def main(arguments: Sequence[str]) -> int:
    return command("compare", arguments)
