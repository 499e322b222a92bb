"""What the pipeline needs of a judge, and what becomes of its failures."""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from pydantic import Field

from components.episode import Episode
from components.errors import RollforgeError
from components.interrupt import Interrupt, Interrupted
from components.messages import Message
from components.models.settings import ModelSettings
from components.settings import Settings

Group = Sequence[Episode]


@dataclass(frozen=True, slots=True)
class Failure:
    """In place of a score. It is stored as null with its reason, and never counted as 0."""

    reason: str


Scores = Mapping[str, float | Failure | None]  # None: there is nothing to go by.


@dataclass
class Hearing:
    """What the judging of one step, or of one set of logs, has in common."""

    cache: Path | None = None  # For verdicts that cost money.
    interrupt: Interrupt = field(default_factory=Interrupt)
    # A local model's log-odds of yes after each chat. It is handed in, since it needs torch.
    ask_model: Callable[[ModelSettings, list[list[Message]], Interrupt], list[Any]] | None = None
    # Takes the place of the judge's own `score_groups`, to run it elsewhere.
    spread: Callable[["Hearing", Sequence[Group]], list[Sequence[Scores]]] | None = None
    judged: int = 0
    failed: int = 0
    first_failure: str | None = None

    def check(self, limit: float, at_least: int = 0) -> None:
        """Stop if too many have failed, out of those judged or of `at_least` so many."""
        if self.failed > limit * max(self.judged, at_least) + 1e-9:
            raise RollforgeError(
                f"the judge failed on {self.failed} of {self.judged} episodes, and "
                f"judge.max_failure_share is {limit:g}. The first failure: {self.first_failure}"
            )


class Judge(Settings):
    max_failure_share: float = Field(0.2, ge=0, le=1)

    @abstractmethod
    def score(self, group: Group) -> Sequence[Scores]:
        """Scores for each episode. Training uses `reward`."""

    def score_groups(self, groups: Sequence[Group], hearing: Hearing) -> list[Sequence[Scores]]:
        """For a judge that gains by taking many at once."""
        return [self._contained(group) for group in groups]

    def _contained(self, group: Group) -> Sequence[Scores]:
        try:
            return self.score(group)
        except (RollforgeError, Interrupted):
            raise
        except Exception as error:
            return [{"reward": Failure(f"{type(error).__name__}: {error}")}] * len(group)

    def compares(self) -> bool:
        """Whether a score may depend on the rest of the group. If not, logs need no sorting."""
        return True


def verdicts(
    judge: Judge, groups: Sequence[Group], hearing: Hearing
) -> list[tuple[dict[str, float | None], dict[str, str]]]:
    """Each episode's scores, and the reasons of its failures. A NaN is a failure."""
    results = []
    heard = (
        hearing.spread(hearing, groups) if hearing.spread else judge.score_groups(groups, hearing)
    )
    for group, scored in zip(groups, heard, strict=True):
        if len(scored) != len(group):
            raise RollforgeError(f"the judge gave {len(scored)} scores for {len(group)} episodes")
        for given in scored:
            scores: dict[str, float | None] = dict.fromkeys(given)
            failures = {}
            for name, value in given.items():
                if isinstance(value, Failure):
                    failures[name] = value.reason
                elif value is not None and not math.isfinite(value):
                    failures[name] = f"the score is {value}"
                elif value is not None:
                    scores[name] = float(value)
            hearing.judged += 1
            if "reward" in failures:
                hearing.failed += 1
                hearing.first_failure = hearing.first_failure or failures["reward"]
            results.append((scores, failures))
    return results


def judge_episodes(
    judge: Judge, episodes: Sequence[Episode], hearing: Hearing | None = None
) -> list[Episode]:
    hearing = hearing or Hearing()
    groups = [list(members) for _, members in groupby(episodes, key=lambda e: e.group)]
    found = verdicts(judge, groups, hearing)
    hearing.check(judge.max_failure_share)
    return [
        replace(episode, scores=episode.scores | scores, failures=failures)
        for episode, (scores, failures) in zip(episodes, found, strict=True)
    ]
