"""Scoring the policies that learn nothing, which stand beside every held-out score."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from components.agents.baseline import NoModel, RandomAgent, TableModel
from components.agents.game import GameAgent
from components.agents.play import play_batch
from components.common.errors import RollforgeError
from components.common.seeds import EVALUATION_SEED
from components.common.targets import build
from components.envs.base import BaseEnv, Env
from components.envs.prompts import PromptsEnv
from components.envs.tools.env import ToolEnv
from components.evaluation import votes
from components.evaluation.banks import METRIC
from components.evaluation.statistics import score
from components.io.episodes import read_episodes
from components.types import POLICY, Agent, Artifact, ChatModel, Episode, Problem
from tasks.banks import problems_of
from tasks.evaluate import EnvScorer, Measured, Scorer, measured_of, store_scores
from tasks.runtime.run import current_run
from tasks.runtime.stage import Stage, stage

log = logging.getLogger(__name__)

_CANDIDATES = 4  # For the constant policy, besides an env's own choices.
_MOST_CHOICES = 16


def score_baselines(
    scorer: Scorer, bank: Artifact, scored: Artifact, played: Sequence[Artifact] = ()
) -> dict[str, Artifact]:
    """Returns the scores of those that apply, by name.

    `scored` is a model's score on the bank, and `played` has the episodes of its training.
    """
    if not isinstance(scorer, EnvScorer):
        return {}
    env, found = _env(scorer), {}

    def add(name: str, measure: Stage[...], *more: Any) -> None:
        """A model's own score is not lost because an env cannot take a baseline's replies."""
        try:
            scores = measure.titled(f"evaluate the {name} baseline")(scorer, bank, *more)
        except RollforgeError as error:
            log.warning("the %s baseline was not scored: %s", name, error)
        else:
            found.update({name: scores} if scores.info["score"] else {})

    if isinstance(env, Env):
        add("random", score_random)
    if played and "random" in found:
        add("lookup", score_lookup, list(played))
    if isinstance(env, Env | PromptsEnv | ToolEnv):
        add("constant", score_constant, scored, list(played))
    for name in env.trivial_policies():
        add(name, score_trivial, name)
    return found


@stage("evaluation")
def score_random(scorer: EnvScorer, bank: Artifact) -> Artifact:
    """Its score is None if the game takes free text, so that there is nothing to choose among."""
    problems = problems_of(bank)
    if not any(e.has_outcome for e in _play(scorer, RandomAgent(), NoModel(), problems[:3])):
        return _store([bank], scorer, [])
    return _store([bank], scorer, _play(scorer, RandomAgent(), NoModel(), problems))


@stage("evaluation")
def score_lookup(scorer: EnvScorer, bank: Artifact, played: list[Artifact]) -> Artifact:
    """Plays the reply that earned most in training after the same observation, or a random one."""
    table = votes.best_by_observation(_votes_in(played))
    model = TableModel(lambda seen: table.get(votes.observation_key(seen)), _env(scorer))
    episodes = _play(scorer, GameAgent(), model, problems_of(bank))
    return _store([bank, *played], scorer, episodes)


@stage("evaluation")
def score_constant(
    scorer: EnvScorer, bank: Artifact, scored: Artifact, played: list[Artifact]
) -> Artifact:
    """Tries a few replies, and reports the one that does best on this very bank."""
    env, problems = _env(scorer), problems_of(bank)
    own = votes.Votes().add(read_episodes(current_run().store.path(scored) / "episodes.parquet"))
    earned = pl.concat([own.table(), _votes_in(played)])
    # A game's problems may all look the same. A reply that suited one prompt suits no other.
    replies = votes.best_overall(earned, _CANDIDATES, 1 if isinstance(env, Env) else 2)
    if isinstance(env, Env) and 0 < len(choices := env.choices() or ()) <= _MOST_CHOICES:
        replies = list(choices)
    agent = GameAgent() if isinstance(env, Env) else build(scorer.agent).for_scoring()
    tried = {r: _play(scorer, agent, TableModel.always(r, env), problems) for r in replies}

    def total(reply: str) -> tuple[float, float]:
        known = [episode for episode in tried[reply] if episode.has_outcome]
        return sum(map(env.measure, known)), sum(episode.env_return for episode in known)

    best = max(tried, key=total, default=None)
    return _store([bank, scored, *played], scorer, [] if best is None else tried[best], reply=best)


@stage("evaluation")
def score_trivial(scorer: EnvScorer, bank: Artifact, name: str) -> Artifact:
    agent, model = build(scorer.agent).for_scoring(), _env(scorer).trivial_policies()[name]
    return _store([bank], scorer, _play(scorer, agent, model, problems_of(bank)))


def _env(scorer: EnvScorer) -> BaseEnv:
    env: BaseEnv = current_run().build(scorer.env).for_scoring()
    return env


def _votes_in(played: list[Artifact]) -> pl.DataFrame:
    return votes.read_votes(map(current_run().store.path, played))


def _play(
    scorer: EnvScorer, agent: Agent, model: ChatModel, problems: list[Problem]
) -> list[Episode]:
    env = _env(scorer)
    models = dict.fromkeys(env.roles(), model)
    playing = play_batch(agent, env, problems, models, 1, EVALUATION_SEED, limits=scorer.limits)
    return current_run().interrupt.run(playing)[0]


def _store(
    parents: list[Artifact], scorer: EnvScorer, episodes: list[Episode], **details: Any
) -> Artifact:
    """Blind replies may upset an env that models play well. That is no failure of the run."""
    if not any(episode.has_outcome for episode in episodes):
        return store_scores(parents, Measured(_env(scorer).metric, {POLICY: []}))
    env = _env(scorer)
    measured = measured_of(env, episodes)
    if env.partial_credit and env.metric == METRIC:  # The models decide whether this is shown.
        details["reward"] = score("reward", [e.env_return for e in episodes if e.has_outcome])
    return store_scores(
        parents, replace(measured, episodes=[], info={}, details=measured.details | details)
    )
