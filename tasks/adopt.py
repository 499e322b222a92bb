"""Deciding after each phase whether its models replace those that the run has so far."""

import logging
from dataclasses import dataclass, field
from typing import Any

from components.report import figure
from components.types import Artifact
from tasks.baselines import score_baselines
from tasks.config.recipe import PlannedPhase
from tasks.evaluate import evaluate, score_lineup
from tasks.runtime.inputs import Model, Models, Prepared
from tasks.runtime.record import Record
from tasks.runtime.run import current_run
from tasks.train.chain import Training
from tasks.train.proxy import merit

log = logging.getLogger(__name__)


@dataclass
class PhaseResult:
    """What one phase made."""

    phase: PlannedPhase
    prepared: Prepared
    record: Record
    training: Training | None = None  # None if it had nothing to learn from.
    models: dict[str, Model] = field(default_factory=dict)  # Its validated exports, by role.
    to_match: dict[str, Any] | None = None  # The proxy score that it had to match, if any.
    adopted: bool = False

    @property
    def proxy(self) -> dict[str, Any] | None:
        scores = self.training and self.training.proxy
        return scores.info["score"] if scores else None


class BestModels:
    """The run's best models so far: the untrained ones, until a phase's are adopted."""

    def __init__(self, untrained: Models) -> None:
        self.untrained = untrained
        self.results: list[PhaseResult] = []
        self.adopted: PhaseResult | None = None

    @property
    def exports(self) -> dict[str, Model]:
        return self.adopted.models if self.adopted else {}

    @property
    def models(self) -> dict[str, Model]:
        return {**self.untrained, **self.exports}

    def evaluate(self, prepared: Prepared) -> dict[str, dict[str, dict[str, Artifact]]]:
        """Scores the adopted and the untrained models on a phase's banks, by split."""
        scorer, roles = prepared.scorer, prepared.job.roles
        scores = {
            split: evaluate(scorer, roles, self.exports, self.untrained, bank, split)
            for split, bank in prepared.banks.items()
            if split != "proxy" or not prepared.selects_on_proxy  # Otherwise it has that score.
        }
        for own in scores.get("held_out", {}).values():
            scored = own.get("trained", own["base"])
            own |= score_baselines(scorer, prepared.banks["held_out"], scored, self._played())
        return scores

    def _played(self) -> list[Artifact]:
        """What each segment kept of its episodes, including those of a run that was resumed."""
        played = []
        for training in filter(None, (result.training for result in self.results)):
            known = {point.digest: point for point in training.path}
            point: Artifact | None = training.path[-1]
            while point and point.kind == "checkpoint":
                played += [Artifact(**point.info["episodes"])] if "episodes" in point.info else []
                point = known.get(parent := point.parents[0]) or current_run().store.find(parent)
        return played

    def consider(self, result: PhaseResult) -> None:
        self.results.append(result)
        result.adopted = result.training is not None
        if result.phase.settings.must_match_proxy:
            result.to_match = before = self._proxy_score(result.prepared)
            result.adopted = result.proxy is not None and merit(result.proxy) >= merit(before)
            if result.proxy:
                scores = [figure(before["metric"], s["mean"]) for s in (result.proxy, before)]
                verdict = "adopted" if result.adopted else "not adopted"
                log.info("%s: proxy %s against %s; %s", result.phase.suffix, *scores, verdict)
        self.adopted = result if result.adopted else self.adopted

    def _proxy_score(self, prepared: Prepared) -> dict[str, Any]:
        if self.adopted and self.adopted.proxy:
            return self.adopted.proxy
        return score_on_proxy(self.models, prepared)


def score_on_proxy(models: Models, prepared: Prepared) -> dict[str, Any]:
    label = "trained" if any(model.receipt for model in models.values()) else "untrained"
    bank = prepared.banks["proxy"]
    scores = score_lineup(prepared.job.roles, models, prepared.scorer, bank, f"proxy, {label}")
    return dict(scores.info["score"])
