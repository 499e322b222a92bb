"""Export a run's model as a PEFT adapter, a merged Hugging Face folder or a GGUF file.

python -m flows.export source=RUN format=adapter|merged|gguf to=PATH [dtype=bfloat16]
"""

if __name__ == "__main__":  # The command reads its arguments before it pays for the imports below.
    from flows.cli import run_and_exit

    run_and_exit("export")

from collections.abc import Sequence
from typing import Any

from prefect import flow

from flows.cli import command, display, output
from flows.cli.configs import configure_export as configure
from flows.cli.progress import followed
from tasks.export.write import check, write_export
from tasks.runtime.flow_runs import ends_cleanly
from tasks.runtime.folders import RunFolder
from tasks.runtime.run import Run, launch


@flow(name="export")
@ends_cleanly
def export(overrides: list[str]) -> dict[str, Any]:
    config = configure(overrides)
    model = check(config)
    identity = {"model": model.artifact.digest}
    run = Run(config.home, config.run_name("export"), config.stored(), identity)
    with followed(run), run.opened():
        exported = write_export.refresh(model, model.artifact, config)
        run.record.add_results(exported)
        facts = {key: value for key, value in exported.info.items() if key != "seconds"}
        run.record.summary["export"] = facts | {"path": config.to, "source": model.run.name}
    return run.record.summary


def start(arguments: list[str]) -> RunFolder:
    config = configure(arguments)
    check(config)  # What is wrong is refused before anything starts.
    folder, summary = launch(export, config.home, config.run_name("export"), arguments)
    show(summary["export"])
    display.files(folder, "summary.json")
    return folder


def show(facts: dict[str, Any]) -> None:
    rows = {facts["format"]: f"{facts['path']}, in {facts['dtype']}"}
    if "base" in facts:
        base = "@".join(filter(None, [facts["base"], facts["revision"]]))
        rows |= {"base": base + ", in 4-bit NF4" * facts["four_bit"], "rank": facts["rank"]}
    if facts.get("kept") is not None:
        rows["kept"] = f"{int(100 * facts['kept'])}% of the training, in {facts['rounded_to']}"
    if "gap" in facts:
        gap = f"its log-probs are {facts['gap']:.1e} from the trained model's"
        rows["checked"] = f"in {facts['loaded_with']}, {gap}"
    output.facts(dict(rows))


def main(arguments: Sequence[str]) -> int:
    return command("export", arguments)
