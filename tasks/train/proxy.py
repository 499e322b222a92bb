"""Scoring checkpoints on the proxy bank, to choose among them and to notice a collapse."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any, ClassVar

from components.common.settings import Settings
from components.evaluation.banks import LOSS
from components.learning.guard import GuardSettings, proxy_collapse
from components.types import POLICY, Artifact
from tasks.banks import problems_of
from tasks.evaluate import Scorer, store_scores
from tasks.runtime.fingerprints import Fingerprint
from tasks.runtime.inputs import Job
from tasks.runtime.resident import resident_at
from tasks.runtime.run import current_run
from tasks.runtime.stage import stage


class ProxyProtocol(Settings):
    """All but the weights that decides a proxy score."""

    not_in_cache_key: ClassVar[tuple[str, ...]] = ("job",)

    job: Job
    scorer: Scorer
    bank: Artifact
    part_size: int  # The bank is also scored in parts of this size, to show how much they vary.

    def digest(self) -> str:
        return Fingerprint([score_proxy.function, self]).digest()


# A checkpoint's first score is found by its digest alone, whatever has changed since. Otherwise a
# new evaluation setting would need the weights of checkpoints that were pruned long ago.
@stage(
    "proxy_evaluation",
    title="evaluate proxy, step {checkpoint.info[step]}",
    not_in_cache_key=["code", "protocol"],
    needs_files=False,
)
def score_proxy(checkpoint: Artifact, protocol: ProxyProtocol, rescored_as: str | None) -> Artifact:
    """For any score after the first, `rescored_as` is the digest of the protocol."""
    models, size = resident_at(checkpoint, protocol.job).models, protocol.part_size
    measured = protocol.scorer.measure(protocol.job.roles, problems_of(protocol.bank), models)
    values = [value for _, value in measured.outcomes[POLICY]]
    parts = [fmean(values[start : start + size]) for start in range(0, len(values), size)]
    parents = [checkpoint, protocol.bank]
    return store_scores(parents, measured, protocol=protocol.digest(), banks=parts)


class ProxyScores:
    """Each checkpoint's first score, and its score under this run's evaluation settings.

    The guard uses the first, so that new settings never send a finished run down another path.
    Selection uses the current one. A pruned checkpoint may lack it, and is not retrained for it.
    With no `protocol`, nothing is scored and the last checkpoint is the best.
    """

    def __init__(self, protocol: ProxyProtocol | None) -> None:
        self._protocol, self._digest = protocol, protocol.digest() if protocol else None
        self.visited: set[str] = set()
        self.current: dict[str, Artifact] = {}
        self.seconds_per_problem: float | None = None
        self._first: dict[str, Artifact] = {}

    def is_available(self, checkpoint: Artifact, rescored_as: str | None = None) -> bool:
        if self._protocol is None:
            return False
        known = score_proxy.cached(checkpoint, self._protocol, rescored_as)
        return known is not None or current_run().store.is_whole(checkpoint)

    def add(self, checkpoint: Artifact) -> Artifact | None:
        """Returns the checkpoint's current score, if it can have one."""
        self.visited.add(checkpoint.digest)
        if self._protocol is None:
            return None
        proxy = self._first[checkpoint.digest] = self._score(checkpoint, self._protocol, None)
        if proxy.info["protocol"] != self._digest:
            if not self.is_available(checkpoint, self._digest):
                return None
            proxy = self._score(checkpoint, self._protocol, self._digest)
        self.current[checkpoint.digest] = proxy
        self.seconds_per_problem = proxy.info["seconds"] / proxy.info["score"]["n"]
        return proxy

    def best(self, checkpoints: Sequence[Artifact]) -> Artifact | None:
        return _best(checkpoints, self.current) if self._protocol else checkpoints[-1]

    def collapse(self, checkpoints: Sequence[Artifact], guard: GuardSettings) -> str | None:
        """Describes the fall, if the last checkpoint is far below the best one scored alike."""
        now = self._first.get(checkpoints[-1].digest)
        if now is None or now.info["score"]["metric"] == LOSS:
            return None  # A loss that rises is overfitting, and selection deals with that.
        protocol = now.info["protocol"]
        alike = {d: s for d, s in self._first.items() if s.info["protocol"] == protocol}
        best = _best(checkpoints, alike) or checkpoints[-1]
        return proxy_collapse(alike[best.digest].info["score"], now.info["score"], guard)

    def _score(
        self, checkpoint: Artifact, protocol: ProxyProtocol, rescored_as: str | None
    ) -> Artifact:
        """Scores again if the files are damaged, because `flows.compare` reads them."""
        store, known = current_run().store, score_proxy.cached(checkpoint, protocol, rescored_as)
        damaged = known and known.info["protocol"] == self._digest and not store.is_whole(known)
        score = score_proxy.refresh if damaged and store.is_whole(checkpoint) else score_proxy
        return score(checkpoint, protocol, rescored_as)


def merit(score: dict[str, Any]) -> tuple[float, float]:
    """Higher is better. Of two policies that solve nothing, the one with more reward is better."""
    mean = -score["mean"] if score["metric"] == LOSS else score["mean"]
    return mean, score["reward"]["mean"] if "reward" in score else 0.0


def _best(checkpoints: Sequence[Artifact], scores: dict[str, Artifact]) -> Artifact | None:
    """The later checkpoint wins a tie."""
    scored = [checkpoint for checkpoint in reversed(checkpoints) if checkpoint.digest in scores]
    return max(scored, key=lambda c: merit(scores[c.digest].info["score"]), default=None)
