"""Validates an export by loading it in a fresh process, as its users will."""

import json
import tempfile
import time
from pathlib import Path
from typing import Any

from components.common.errors import RollforgeError
from components.common.interrupt import Interrupt
from components.common.processes import start_child
from components.models.card import TOLERANCE, Card, logprob_gap, read_card


def validate_export(export: Path, base: Path, interrupt: Interrupt) -> dict[str, Any]:
    """Returns a record of the checks, or raises an error that says which of them failed."""
    card = read_card(export)
    if card is None:
        raise RollforgeError(f"{export}: not a rollforge export")
    ids = card.probe.ids if card.probe else [[1, 2, 3]]
    receipt = write_receipt(card, *_inspect([export, base], ids, interrupt))
    if not receipt["passed"]:
        raise RollforgeError(f"{export}: the export is not valid: {'; '.join(receipt['failures'])}")
    return receipt


def write_receipt(card: Card, export: dict[str, Any], base: dict[str, Any]) -> dict[str, Any]:
    # Without a probe, no step was taken: the policy is the base.
    trained = card.probe.logprobs if card.probe else base["logprobs"]
    tolerance = TOLERANCE[card.probe.dtype if card.probe else "float32"]
    gap, differs = logprob_gap(export["logprobs"], trained), export["weights"] != base["weights"]
    checks = {
        "its weights or outputs are not finite": export["finite"],
        f"its log-probs are {gap:.2g} from the trained policy's": gap <= tolerance,
        "it equals the base": differs or card.updates == 0,
    }
    failures = [failure for failure, passed in checks.items() if not passed]
    return {
        "passed": not failures,
        "failures": failures,
        "loaded_with": export["library"],
        "finite": export["finite"],
        "differs_from_base": differs,
        "weights_digest": export["weights"],
        "updates": card.updates,
        "probe_tokens": sum(map(len, trained)),
        "gap_to_trained": gap,
        "base_gap_to_trained": logprob_gap(base["logprobs"], trained),
        "tolerance": tolerance,
    }


def _inspect(folders: list[Path], ids: list[list[int]], interrupt: Interrupt) -> list[Any]:
    arguments = "components.evaluation.inspect_model", json.dumps(ids), *map(str, folders)
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        with start_child(*arguments, stdout=out, stderr=errors) as child:
            while child.poll() is None:
                interrupt.check()
                time.sleep(0.05)
        out.seek(0)
        errors.seek(0)
        if child.returncode:
            cause = (errors.read().strip().splitlines() or [f"exit status {child.returncode}"])[-1]
            raise RollforgeError(f"{folders[0]}: the export does not load in transformers: {cause}")
        return list(json.loads(out.read().splitlines()[-1]))
