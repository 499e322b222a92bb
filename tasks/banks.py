"""Banks: the fixed lists of problems that models are scored on."""

from collections.abc import Sequence

from components.common.targets import Section
from components.envs import splits
from components.envs.listing import Split
from components.evaluation import banks
from components.evaluation.banks import EvaluationSettings
from components.types import Artifact, Problem
from tasks.runtime.run import current_run
from tasks.runtime.stage import stage


def make_banks(env: Section, evaluation: EvaluationSettings) -> dict[str, Artifact]:
    """The proxy bank and, unless the run is to stay away from it, the held-out one."""
    made = {"proxy": make_bank(env, "proxy", evaluation.proxy_banks * evaluation.proxy_size)}
    if evaluation.held_out:
        made["held_out"] = make_bank(env, "held_out", evaluation.held_out_size)
    return made


@stage("bank", title="make the {split} bank")
def make_bank(env: Section, split: Split, size: int) -> Artifact:
    return store_bank(splits.bank(current_run().build(env), split, size))


def store_bank(problems: Sequence[Problem]) -> Artifact:
    info = {"size": len(problems)}
    return current_run().store.put("bank", [], lambda to: banks.write_bank(problems, to), info)


def problems_of(bank: Artifact) -> list[Problem]:
    return banks.read_bank(current_run().store.path(bank))
