"""Banks, and the scores of policies on them."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from components.common.seeds import EVALUATION_SEED
from components.common.targets import build, resolve
from components.envs import splits
from components.envs.base import BaseEnv, Split
from components.envs.baseline import random_outcomes
from components.evaluation import banks
from components.evaluation.benchmark import benchmark
from components.evaluation.statistics import score
from components.io.episodes import write_episodes
from components.io.files import json_digest, read_json, write_json
from components.io.store import Store
from components.types import Artifact, Episode, Problem
from tasks.budget import proxy_problems
from tasks.runtime.fingerprints import code_digest, section_digest
from tasks.runtime.run import Run
from tasks.runtime.stage import stage
from tasks.shards import Cast, Draws, play_live, play_saved
from tasks.training_run import RecipeRun

if TYPE_CHECKING:
    from components.evaluation.held_out_logs import LogScorer
    from tasks.player import Player

log = logging.getLogger(__name__)


def _env(run: Run[Any]) -> list[Any]:
    return [run.config.env, section_digest(run.config.env)]


def protocol(run: Run[Any]) -> str:
    """All but the weights and the problems that decides a model's score."""
    code = code_digest("tasks.evaluate", "tasks.proxy", "tasks.shards")
    config = run.config
    logs = (
        None
        if config.env
        else [metric(run), config.train.max_tokens, config.evaluation.held_out_size]
    )
    return json_digest(
        [config.play_settings(), config.evaluation.temperature, _env(run), code, logs]
    )


def metric(run: Run[Any]) -> str:
    if run.config.env:
        return str(resolve(run.config.env)[0].metric)
    return banks.LOSS if run.config.train.method == "sft" else banks.PREFERENCE


def make_banks(run: Run[Any]) -> dict[str, Artifact]:
    """The proxy bank and, unless it is to be left alone, the held-out one."""
    evaluation = run.config.evaluation
    sizes = {"proxy": proxy_problems(run.config)}
    sizes |= {"held_out": evaluation.held_out_size} if evaluation.held_out else {}
    made = {split: make_bank(run, split=split, size=size) for split, size in sizes.items()}
    run.bank_sizes = {split: bank.info["size"] for split, bank in made.items()}
    return made


@stage("bank", code=["components.envs.splits", "components.evaluation.banks"], reads=_env)
def make_bank(run: Run[Any], split: Split, size: int) -> Artifact:
    return store_bank(run, splits.bank(build(run.config.env), split, size))


def store_bank(run: Run[Any], problems: Sequence[Problem]) -> Artifact:
    size = {"size": len(problems)}
    return run.store.put("bank", [], lambda folder: banks.write_bank(problems, folder), size)


@stage("evaluation", reads=protocol, unkeyed=["folder"])
def score_model(run: Run[Any], model: Artifact, folder: Path, bank: Artifact) -> Artifact:
    cast, problems = Cast.of(run, folder, scoring=True), banks.read_bank(run.store.path(bank))
    if not run.config.env:
        scorer = _log_scorer(run, cast.load(run.interrupt))
        values = scorer.outcomes(problems)
        calls = scorer.next_calls(problems, run.config.evaluation.held_out_size)
        scores = {name: score(name, hits) for name, hits in calls.items()}
        return store_scores(run, [model, bank], values, [], {"calls": scores})
    episodes = play_saved(run, cast, problems, _draws(run))[0]
    values = _values(build(run.config.env).for_scoring(), episodes)
    return store_scores(run, [model, bank], values, episodes, {"benchmark": benchmark(episodes)})


@stage("evaluation", code=["tasks.evaluate"], reads=_env)
def score_random(run: Run[Any], bank: Artifact) -> Artifact:
    solved = random_outcomes(
        build(run.config.env).for_scoring(), banks.read_bank(run.store.path(bank))
    )
    return store_scores(run, [bank], solved, [], {})


def score_held_out(
    run: RecipeRun[Any], model: Artifact, base: tuple[Artifact, Path], bank: Artifact
) -> dict[str, Artifact]:
    """The export itself, beside the untrained model and, in a game, a random policy."""
    scores = {
        "trained": score_model(run, model=model, folder=run.store.path(model), bank=bank),
        "base": score_model(run, model=base[0], folder=base[1], bank=bank),
    }
    blind = run.env and run.env.has_baseline()
    return scores | ({"random": score_random(run, bank=bank)} if blind else {})


def read_outcomes(store: Store, digest: str) -> list[tuple[str, float]]:
    """(problem id, score) for each problem of the bank."""
    outcomes = read_json(store.root / "scores" / digest / "scores.json")["outcomes"]
    return [(problem, value) for problem, value in outcomes]


def measure(
    run: RecipeRun[Any], player: "Player", bank: Artifact
) -> tuple[list[float], list[Episode]]:
    """For the policy in training: a number for each problem, and any episodes that were played."""
    problems = banks.read_bank(run.store.path(bank))
    if player.env is None:
        return _log_scorer(run, player).outcomes(problems), []
    episodes = play_live(run, "evaluation", player, problems, _draws(run))[0]
    return _values(player.env, episodes), episodes


def _draws(run: Run[Any]) -> Draws:
    return Draws(1, run.config.evaluation.temperature, EVALUATION_SEED)


def _values(env: BaseEnv, episodes: list[Episode]) -> list[float]:
    if unchecked := [episode for episode in episodes if not episode.has_outcome]:
        log.warning("a check failed, so its task counts as not done: %s", unchecked[0].error)
    return list(map(env.measure, episodes))


def _log_scorer(run: Run[Any], player: "Player") -> "LogScorer":
    from components.evaluation.held_out_logs import LogScorer

    settings = run.config.train.example_settings(run.config.train.method == "dpo")
    return LogScorer(player, settings, run.interrupt)


def store_scores(
    run: Run[Any],
    parents: list[Artifact],
    values: list[float],
    episodes: list[Episode],
    info: dict[str, Any],
) -> Artifact:
    problems = banks.read_bank(run.store.path(parents[-1]))
    outcomes = [[problem.id, value] for problem, value in zip(problems, values, strict=True)]

    def write(folder: Path) -> None:
        write_json(folder / "scores.json", {"metric": metric(run), "outcomes": outcomes})
        if episodes:
            write_episodes(episodes, folder / "episodes.parquet")

    return run.store.put("scores", parents, write, info | {"score": score(metric(run), values)})
