"""Scoring models on a bank: by playing its problems or, with no env, by the loss on its logs."""

import logging
from abc import abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from components.common.seeds import EVALUATION_SEED
from components.common.settings import Settings
from components.common.targets import Section, resolve
from components.envs.baseline import random_outcomes
from components.evaluation.banks import LOSS, PREFERENCE
from components.evaluation.statistics import benchmark, score
from components.io.episodes import write_episodes
from components.io.files import read_json, write_json
from components.io.store import Store
from components.learning.settings import ExampleSettings
from components.types import POLICY, Artifact, Episode, Problem
from tasks.banks import problems_of
from tasks.rollout import Draws, Players, load_saved, play
from tasks.runtime.inputs import Loaded, Models, Role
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


class Scorer(Settings):
    """How a model is measured on a bank."""

    @abstractmethod
    def measure(
        self, roles: dict[str, Role], problems: list[Problem], live: Loaded | None = None
    ) -> Measured:
        """Uses the `live` models that are being trained or, if None, the roles' folders."""

    def baselines(self, bank: Artifact) -> dict[str, Artifact]:
        """The scores of policies that learn nothing."""
        return {}


class EnvScorer(Scorer):
    """Plays each problem once."""

    env: Section
    agent: Section
    temperature: float

    def measure(
        self, roles: dict[str, Role], problems: list[Problem], live: Loaded | None = None
    ) -> Measured:
        players = Players(env=self.env, agent=self.agent, roles=roles, scoring=True)
        draws = Draws(1, dict.fromkeys(roles, self.temperature), EVALUATION_SEED)
        episodes = play("evaluation", players, problems, draws, live)[0]
        env = current_run().build(self.env).for_scoring()
        if unknown := [episode for episode in episodes if not episode.has_outcome]:
            # An unknown result can count as not solved, but there is no reward to give it.
            fate = "are left out" if env.metric == "reward" else "count as not solved"
            cause = unknown[0].error or "it could not be judged"
            log.warning("%d episodes have no outcome, and %s: %s", len(unknown), fate, cause)
            episodes = [e for e in episodes if e.has_outcome or env.metric != "reward"]
        outcomes = {
            role: [(e.problem, env.measure(e)) for e in episodes if e.role == role]
            for role in roles
        }
        is_alone = episodes and len(roles) == 1
        info = {"benchmark": benchmark(episodes)} if is_alone and not live else {}
        return Measured(env.metric, outcomes, episodes, info)

    def baselines(self, bank: Artifact) -> dict[str, Artifact]:
        has_random = current_run().build(self.env).has_baseline()
        return {"random": score_random(self.env, bank)} if has_random else {}


class LogsScorer(Scorer):
    """Measures the loss on each log or, for pairs, whether the chosen side has the lower one."""

    examples: ExampleSettings
    max_calls: int  # The most tool calls that a saved model is asked to predict.

    def measure(
        self, roles: dict[str, Role], problems: list[Problem], live: Loaded | None = None
    ) -> Measured:
        from components.evaluation.held_out_logs import LogScorer

        interrupt = current_run().interrupt
        scorer = LogScorer((live or load_saved(roles, interrupt))[POLICY], self.examples, interrupt)
        outcomes = list(zip((p.id for p in problems), scorer.outcomes(problems), strict=True))
        calls = {} if live else scorer.next_calls(problems, self.max_calls)
        info = {"calls": {name: score(name, hits) for name, hits in calls.items()}}
        return Measured(PREFERENCE if self.examples.pairs else LOSS, {POLICY: outcomes}, [], info)


def evaluate(
    scorer: Scorer,
    roles: dict[str, Role],
    exports: Models,
    untrained: Models,
    bank: Artifact,
) -> dict[str, dict[str, Artifact]]:
    """For each trained role, the scores of its export and of what the export is compared with.

    In a team, `trained` is the role's export with untrained partners, and `team` has every export.
    """

    def lineup(trained: Models) -> Artifact:
        models = {**untrained, **trained}
        return score_models(
            {n: role.for_scoring(models[n]) for n, role in roles.items()}, scorer, bank
        )

    alone = {role: {"trained": lineup({role: model})} for role, model in exports.items()}
    shared = {"base": lineup({})} | ({"team": lineup(exports)} if len(roles) > 1 else {})
    shared |= scorer.baselines(bank)
    return {role: own | shared for role, own in (alone or {POLICY: {}}).items()}


@stage("evaluation")
def score_models(roles: dict[str, Role], scorer: Scorer, bank: Artifact) -> Artifact:
    models = [role.base.artifact for role in roles.values()]
    return store_scores([*models, bank], scorer.measure(roles, problems_of(bank)))


@stage("evaluation")
def score_random(env: Section, bank: Artifact) -> Artifact:
    problems = problems_of(bank)
    solved = random_outcomes(current_run().build(env).for_scoring(), problems)
    outcomes = list(zip((problem.id for problem in problems), solved, strict=True))
    return store_scores([bank], Measured(resolve(env)[0].metric, {POLICY: outcomes}))


def store_scores(parents: list[Artifact], measured: Measured, **info: Any) -> Artifact:
    """`info["score"]` is the first role's score, and `info["scores"]` has every role's."""
    metric, by_role = measured.metric, measured.outcomes
    scores = {role: score(metric, [value for _, value in rows]) for role, rows in by_role.items()}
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
