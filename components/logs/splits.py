"""Logs split by task, so that no attempt at a task that is scored is ever trained on."""

from collections.abc import Collection, Iterable

from components.seeds import derive_seed

_SHARE = 0.1  # Of the tasks, for each of the two banks.


def split_tasks(
    tasks: Iterable[str], seen: Collection[str], proxy: int, held_out: int
) -> dict[str, set[str]]:
    """At most so many tasks for each bank, and at least one while any is left to train on.

    The order depends on no seed. Tasks that the base model has `seen` are never scored.
    """
    distinct = set(tasks)
    fresh = sorted(distinct - set(seen), key=lambda task: derive_seed("logs", task))
    spare, share = min(len(fresh), len(distinct) - 1), max(1, int(_SHARE * len(distinct)))
    validating = min(proxy, share, spare)
    scored = min(held_out, share, spare - validating)
    # From opposite ends, so that the size of one bank never moves the other.
    return {"proxy": set(fresh[:validating]), "held_out": set(fresh[len(fresh) - scored :])}
