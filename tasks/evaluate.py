"""Scoring models on a bank: by playing its problems or, with no env, by the loss on its logs."""

import logging
from abc import abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from components.agents.faults import count_failures
from components.common.errors import RollforgeError
from components.common.seeds import EVALUATION_SEED
from components.common.settings import Settings
from components.common.targets import Section
from components.common.user_code import PlayLimits
from components.envs.base import BaseEnv
from components.evaluation.banks import LOSS, METRIC, PREFERENCE
from components.evaluation.openings import openings_of
from components.evaluation.statistics import (
    benchmark,
    details,
    mean_of_categories,
    score,
    weighted_by_category,
)
from components.io.episodes import write_episodes
from components.io.files import read_json, write_json
from components.io.store import Store
from components.learning.settings import ExampleSettings
from components.models.card import read_card
from components.types import POLICY, Artifact, Episode, Problem
from tasks.banks import problems_of
from tasks.config.play import PlayConfig
from tasks.rollout import Draws, Players, play, review_failures
from tasks.runtime.inputs import Loaded, Model, Models, Role, Served
from tasks.runtime.placements import report_sampling
from tasks.runtime.resident import load_saved, placements_of
from tasks.runtime.run import current_run
from tasks.runtime.stage import stage

log = logging.getLogger(__name__)

Outcomes = list[tuple[str, float]]  # The id and the score of each problem.


@dataclass(frozen=True)
class Measured:
    metric: str
    outcomes: dict[str, Outcomes]  # By role.
    episodes: list[Episode] = field(default_factory=list)
    info: dict[str, Any] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)  # Merged over each role's score.


class Scorer(Settings):
    """How a model is measured on a bank."""

    @abstractmethod
    def measure(
        self, roles: dict[str, Role], problems: list[Problem], live: Loaded | None = None
    ) -> Measured:
        """Uses the `live` models that are being trained or, if None, the roles' folders."""


class ScoringLimits(PlayLimits):
    def cache_key_fields(self) -> list[str]:
        """A score leaves out what timed out, so another limit must score again."""
        return [*super().cache_key_fields(), "timeout_seconds"]


class EnvScorer(Scorer):
    """Plays each problem once."""

    env: Section
    agent: Section
    temperature: float
    limits: ScoringLimits

    @classmethod
    def of(cls, config: PlayConfig) -> Self:
        assert config.env
        agent, temperature = config.agent_section(), config.evaluation.temperature
        limits = ScoringLimits(**dict(config.play_limits()))
        return cls(env=config.env, agent=agent, temperature=temperature, limits=limits)

    def measure(
        self, roles: dict[str, Role], problems: list[Problem], live: Loaded | None = None
    ) -> Measured:
        players = Players(
            env=self.env, agent=self.agent, roles=roles, limits=self.limits, scoring=True
        )
        draws = Draws(1, dict.fromkeys(roles, self.temperature), EVALUATION_SEED)
        (episodes, _), placements = play("evaluation", players, problems, draws, live)
        env = current_run().build(self.env).for_scoring()
        _review(env, episodes, self.limits)
        measured = measured_of(env, episodes)
        measured.info.update(placements=placements)
        if len(roles) == 1 and not live:
            measured.info.update(benchmark=benchmark(episodes), openings=openings_of(episodes))
        return measured


def _review(env: BaseEnv, episodes: list[Episode], limits: PlayLimits) -> None:
    review_failures(episodes, limits.max_failed_share)
    unknown = sum(not episode.has_outcome for episode in episodes)
    if unknown == len(episodes) and env.metric == "reward":
        raise RollforgeError(
            f"no episode could be scored: {episodes[0].error or 'none was judged'}"
        )
    if unknown:
        fate = "are left out" if env.metric == "reward" else "count as not solved"
        log.warning(
            "%d of %d scored episodes have no outcome, and %s", unknown, len(episodes), fate
        )


def measured_of(env: BaseEnv, episodes: list[Episode]) -> Measured:
    """An episode with no outcome can count as not solved, but there is no reward to give it."""
    failures = count_failures(episodes)
    counted = [episode for episode in episodes if episode.has_outcome or env.metric != "reward"]
    outcomes: dict[str, Outcomes] = {episode.role: [] for episode in episodes}
    for episode in counted:
        outcomes[episode.role].append((episode.problem, env.measure(episode)))
    more = details(episodes, env.partial_credit and env.metric == METRIC) | _subsets(env, counted)
    more |= {"failures": failures} if failures else {}
    rows = outcomes.get(POLICY, [])
    if categories := [name for problem, _ in rows if (name := env.category_of(problem))]:
        problems, values = zip(*rows, strict=True)
        more |= mean_of_categories(env.metric, values, categories)
        # Whoever averages or compares the stored outcomes then measures that same mean.
        weighted = weighted_by_category(values, categories)
        outcomes[POLICY] = list(zip(problems, weighted, strict=True))
    return Measured(env.metric, outcomes, episodes, {"failures": failures}, more)


def _subsets(env: BaseEnv, episodes: list[Episode]) -> dict[str, Any]:
    values: dict[str, list[float]] = {}
    for episode in episodes:
        for name in env.subsets(episode):
            values.setdefault(name, []).append(env.measure(episode))
    parts = {name: score(env.metric, values[name]) for name in sorted(values)}
    return {"parts": parts} if len(parts) > 1 else {}


class LogsScorer(Scorer):
    """Measures the loss on each log or, for pairs, whether the chosen side has the lower one."""

    examples: ExampleSettings
    max_calls: int  # The most tool calls that a saved model is asked to predict.

    def measure(
        self, roles: dict[str, Role], problems: list[Problem], live: Loaded | None = None
    ) -> Measured:
        from components.evaluation.held_out_logs import LogScorer

        models = live or load_saved(roles)
        scorer = LogScorer(models[POLICY], self.examples, current_run().interrupt)
        outcomes = list(zip((p.id for p in problems), scorer.outcomes(problems), strict=True))
        calls = {} if live else scorer.next_calls(problems, self.max_calls)
        scores = {name: score(name, hits) for name, hits in calls.items()}
        info = {"calls": scores, "placements": placements_of(models)}
        return Measured(PREFERENCE if self.examples.pairs else LOSS, {POLICY: outcomes}, [], info)


def evaluate(
    scorer: Scorer,
    roles: dict[str, Role],
    exports: Models,
    untrained: Models,
    bank: Artifact,
    split: str,
) -> dict[str, dict[str, Artifact]]:
    """For each trained role, the scores of its export and of what the export is compared with.

    In a team, `trained` is the role's export with untrained partners, and `team` has every export.
    """

    def lineup(trained: Models, label: str) -> Artifact:
        return score_lineup(roles, {**untrained, **trained}, scorer, bank, f"{split}, {label}")

    alone = {
        role: {"trained": lineup({role: model}, f"trained {role}".removesuffix(f" {POLICY}"))}
        for role, model in exports.items()
    }
    shared = {"base": lineup({}, "untrained")}
    shared |= {"team": lineup(exports, "all trained")} if len(roles) > 1 else {}
    return {role: own | shared for role, own in (alone or {POLICY: {}}).items()}


def score_lineup(
    roles: dict[str, Role], models: Models, scorer: Scorer, bank: Artifact, label: str
) -> Artifact:
    """Scores saved `models` in the `roles` of a training, each through its role's sampler."""
    store = current_run().store
    lineup = {name: _playing_as(role, models[name]) for name, role in roles.items()}
    if not ((known := score_models.cached(lineup, scorer, bank)) and store.is_whole(known)):
        for name, role in lineup.items():
            checkpoint = role.served and role.served.checkpoint
            if checkpoint and not store.is_whole(checkpoint):
                log.warning("the export's checkpoint is gone, so transformers scores it merged")
                lineup[name] = role.without_vllm()
    scores = score_models.titled(f"evaluate {label}")(lineup, scorer, bank)
    report_sampling(scores.info["placements"])
    return scores


def _playing_as(role: Role, saved: Model) -> Role:
    """With vLLM, a model is sent to the servers as it was in training, so one start serves all.

    A LoRA export is then its base and its adapter, as it is wherever it was trained in bf16: merged
    and rounded to bf16, it would lose much of its training.
    """
    scoring, base = role.for_scoring(saved), role.base.artifact
    checkpoint = None
    if role.model.lora and saved.artifact.kind == "model" and base.digest in saved.artifact.parents:
        parents = filter(None, map(current_run().store.find, saved.artifact.parents))
        checkpoint = next((parent for parent in parents if parent.kind == "checkpoint"), None)
    if role.sampler.name != "vllm" and not (checkpoint and _was_trained_in_bf16(saved)):
        return scoring
    is_base = saved.artifact.digest == base.digest and not role.model.four_bit
    if role.model.lora and not (checkpoint or is_base):  # No adapter makes this model of that base.
        return scoring.without_vllm() if role.sampler.urls else scoring
    served = Served(base=role.base, model=role.model, checkpoint=checkpoint)
    return scoring.model_copy(update={"served": served, "is_served_as_saved": False})


def _was_trained_in_bf16(saved: Model) -> bool:
    card = read_card(saved.folder)
    return bool(card and card.probe and card.probe.dtype == "bfloat16")


@stage("evaluation", title="evaluate the model")
def score_models(roles: dict[str, Role], scorer: Scorer, bank: Artifact) -> Artifact:
    models = [role.base.artifact for role in roles.values()]
    return store_scores([*models, bank], scorer.measure(roles, problems_of(bank)))


def store_scores(parents: list[Artifact], measured: Measured, **info: Any) -> Artifact:
    """`info["score"]` is the first role's score, and `info["scores"]` has every role's."""
    metric, by_role = measured.metric, measured.outcomes
    means = {role: score(metric, [value for _, value in rows]) for role, rows in by_role.items()}
    scores = {role: own and {**own, **measured.details} for role, own in means.items()}
    content = {"outcomes": by_role[POLICY]} if POLICY in by_role else {"roles": by_role}

    def write(folder: Path) -> None:
        write_json(folder / "scores.json", {"metric": metric, **content})
        if measured.episodes:
            write_episodes(measured.episodes, folder / "episodes.parquet")

    info |= measured.info | {"score": next(iter(scores.values())), "scores": scores}
    return current_run().store.put("scores", parents, write, info)


def read_outcomes(store: Store, digest: str) -> Outcomes:
    outcomes = read_json(store.root / "scores" / digest / "scores.json")["outcomes"]
    return [(problem, value) for problem, value in outcomes]
