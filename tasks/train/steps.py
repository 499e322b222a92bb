"""Reads the metrics of a job's steps: each role's own, their failures, and signs of trouble."""

from collections import Counter
from collections.abc import Iterable

from components.learning.diagnosis import diagnose
from components.types import POLICY
from tasks.runtime.inputs import Job, role_prefix
from tasks.runtime.run import current_run


def of_role(steps: Iterable[dict[str, float]], role: str) -> list[dict[str, float]]:
    """One role's metrics, at each step in which it was trained."""
    prefix = role_prefix(role)
    own = ({k.removeprefix(prefix): v for k, v in s.items() if k.startswith(prefix)} for s in steps)
    return [step for step in own if step]


def warn_of_symptoms(steps: list[dict[str, float]], job: Job) -> None:
    for role in job.updates:
        if own := of_role(steps, role):
            start = "" if role == POLICY else f"{role}: "
            current_run().warn_once(
                {start + key: start + text for key, text in diagnose(own).items()}
            )


def failures_in(steps: list[dict[str, float]], job: Job) -> dict[str, int]:
    """A team's roles play the same attempts, so the first role's count is the team's."""
    counts: Counter[str] = Counter()
    for step in of_role(steps, next(iter(job.updates))) if job.updates else ():
        counts.update(
            {k.partition("/")[2]: int(n) for k, n in step.items() if k.startswith("failures/")}
        )
    return dict(counts)
