"""Episodes that a fault ended: why they were set aside, and how many a run can bear."""

import math
import traceback
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from components.common.errors import RollforgeError
from components.common.interrupt import Interrupted
from components.common.process_state import is_users_file
from components.common.user_code import Hung
from components.models.chat import TemplateRefused
from components.sampling.endpoint import ContextFull, EndpointError
from components.types import Episode, Problem

_FRAMES = 5


class BadReward(Exception):
    """A reward is not a finite number."""


class TooManyFailures(RollforgeError):
    def __init__(self, message: str, failures: dict[str, int]) -> None:
        super().__init__(message)
        self.failures = failures


def finite(reward: Any, source: str) -> float:
    try:
        if math.isfinite(number := float(reward)):
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise BadReward(f"{source} gave the reward {reward!r:.60}, which is not a finite number")


def ends_the_run(error: Exception) -> bool:
    """A stop, or a mistake that we recognise in the settings, is no fault of one episode."""
    return isinstance(error, RollforgeError | Interrupted) and not isinstance(
        error, TemplateRefused
    )


def set_aside(episode: Episode, problem: Problem, error: Exception) -> Episode:
    """The episode with no outcome. Its `error` names the cause, and then where it happened."""
    if isinstance(error, EndpointError):
        cause, text, frames = error.end_reason, str(error), []
    elif isinstance(error, Hung):
        cause, text, frames = "timeout", str(error), list(error.frames)
    elif isinstance(error, BadReward):
        cause, text, frames = "bad_reward", str(error), []
    else:
        cause, text = "exception", f"{type(error).__name__}: {error}"
        frames = list(traceback.extract_tb(error.__traceback__))
    lines = [text[:2000], f"  in problem {problem.id}: {problem.text[:200]!r}"]
    if episode.turns[-1].messages:
        lines.append(f"  after the reply {str(episode.turns[-1].messages[-1]['content'])[:200]!r}")
    lines += "".join(traceback.format_list(_users_frames(frames))).splitlines()
    details = "\n".join(lines).encode(errors="replace").decode()
    return replace(episode, success=False, has_outcome=False, end_reason=cause, error=details)


def _users_frames(frames: Sequence[traceback.FrameSummary]) -> list[traceback.FrameSummary]:
    """The last frames in the user's files or, if there are none, in an installed package."""
    installed = [frame for frame in frames if "-packages" in frame.filename]
    own = [frame for frame in frames if is_users_file(frame.filename)]
    return (own or installed)[-_FRAMES:]


def count_failures(episodes: Iterable[Episode]) -> dict[str, int]:
    """By cause. The episodes of a team's roles in one attempt count once."""
    causes = {(e.group, e.index): e.end_reason for e in episodes if e.is_set_aside}
    return dict(sorted(Counter(causes.values()).items()))


def check_failures(episodes: Sequence[Episode], limit: float) -> None:
    """Prompts that are too long do not count: they would stop every rerun at the same step."""
    faults = [e for e in episodes if e.is_set_aside and e.end_reason != ContextFull.end_reason]
    if len(faults) > limit * len(episodes) + 1e-9:
        raise TooManyFailures(
            f"{len(faults)} of {len(episodes)} episodes failed, and rollout.max_failed_share is "
            f"{limit:g}. The first: {faults[0].error}",
            count_failures(episodes),
        )
