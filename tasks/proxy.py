"""The proxy scores of a run's checkpoints."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from components.evaluation.banks import LOSS
from components.io.files import json_digest
from components.learning.guard import proxy_collapse
from components.types import Artifact
from tasks import evaluate
from tasks.runtime.stage import stage
from tasks.training_run import RecipeRun


def _protocol(run: RecipeRun[Any], bank: Artifact) -> str:
    return json_digest([evaluate.protocol(run), bank.digest, run.config.evaluation.proxy_size])


# Keyed by the checkpoint alone, unless `again` names the settings of a second scoring.
@stage("proxy_evaluation", unkeyed=["bank"], needs_files=False)
def score_proxy(
    run: RecipeRun[Any], checkpoint: Artifact, bank: Artifact, again: str | None
) -> Artifact:
    player = run.trainer_at(checkpoint).player
    solved, episodes = evaluate.measure(run, player, bank)
    size = run.config.evaluation.proxy_size
    banks = [fmean(solved[start : start + size]) for start in range(0, len(solved), size)]
    info = {"protocol": _protocol(run, bank), "banks": banks}
    return evaluate.store_scores(run, [checkpoint, bank], solved, episodes, info)


class ProxyScores:
    """Each checkpoint's first score, and its score under this run's evaluation settings.

    The guard goes by the first, so that new settings never send a finished run down another path.
    Selection goes by the current, which a pruned checkpoint may lack: nothing is retrained for it.
    """

    def __init__(self, run: RecipeRun[Any], bank: Artifact) -> None:
        self._run, self._bank, self._protocol = run, bank, _protocol(run, bank)
        self.first: dict[str, Artifact] = {}
        self.current: dict[str, Artifact] = {}

    def available(self, checkpoint: Artifact, again: str | None = None) -> bool:
        known = score_proxy.cached(self._run, checkpoint=checkpoint, bank=self._bank, again=again)
        return known is not None or self._run.store.is_whole(checkpoint)

    def add(self, checkpoint: Artifact) -> Artifact | None:
        """Returns the current score."""
        proxy = self.first[checkpoint.digest] = self._score(checkpoint, None)
        if proxy.info["protocol"] != self._protocol:
            if not self.available(checkpoint, self._protocol):
                return None
            proxy = self._score(checkpoint, self._protocol)
        self.current[checkpoint.digest] = proxy
        self._run.seconds_per_problem = proxy.info["seconds"] / proxy.info["score"]["n"]
        return proxy

    def best(self, checkpoints: Sequence[Artifact]) -> Artifact | None:
        return _best(checkpoints, self.current)

    def fall(self, checkpoints: Sequence[Artifact]) -> str | None:
        """Whether the last of `checkpoints` has collapsed, against those scored the same way."""
        now = self.first[checkpoints[-1].digest].info
        if now["score"]["metric"] == LOSS:  # A rise is overfitting, which selection deals with.
            return None
        alike = {d: s for d, s in self.first.items() if s.info["protocol"] == now["protocol"]}
        best = _best(checkpoints, alike) or checkpoints[-1]
        return proxy_collapse(
            alike[best.digest].info["score"], now["score"], self._run.config.guard
        )

    def _score(self, checkpoint: Artifact, again: str | None) -> Artifact:
        run = self._run
        inputs: dict[str, Any] = {"checkpoint": checkpoint, "bank": self._bank, "again": again}
        known = score_proxy.cached(run, **inputs)
        # The record alone will do, but `flows.compare` wants the files, so mend them if we can.
        damaged = (
            known and known.info["protocol"] == self._protocol and not run.store.is_whole(known)
        )
        return score_proxy(run, refresh=bool(damaged) and run.store.is_whole(checkpoint), **inputs)


class Unscored:
    """In place of `ProxyScores`, where there is no bank."""

    def __init__(self) -> None:
        self.first: set[str] = set()
        self.current: dict[str, Artifact] = {}

    def available(self, checkpoint: Artifact) -> bool:
        return False

    def add(self, checkpoint: Artifact) -> Artifact | None:
        self.first.add(checkpoint.digest)
        return None

    def best(self, checkpoints: Sequence[Artifact]) -> Artifact | None:
        return checkpoints[-1]

    def fall(self, checkpoints: Sequence[Artifact]) -> str | None:
        return None


def _best(checkpoints: Sequence[Artifact], scores: dict[str, Artifact]) -> Artifact | None:
    """The later wins a tie."""
    scored = [checkpoint for checkpoint in reversed(checkpoints) if checkpoint.digest in scores]
    return max(scored, key=lambda c: _merit(scores[c.digest].info["score"]), default=None)


def _merit(score: dict[str, Any]) -> float:
    return float(-score["mean"] if score["metric"] == LOSS else score["mean"])
