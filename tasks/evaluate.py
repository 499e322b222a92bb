"""Banks, and the scores of policies on them."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from components.envs import splits
from components.envs.base import Problem
from components.episode import Episode, write_episodes
from components.evaluation import banks
from components.evaluation.statistics import score
from components.files import json_digest, read_json, write_json
from components.store import Artifact, Store
from tasks.fingerprints import code_digest
from tasks.run import Run
from tasks.stage import stage
from tasks.targets import build, module_of
from tasks.training_run import TrainingRun

if TYPE_CHECKING:
    from components.agents.player import Player


def _env(run: Run[Any]) -> list[Any]:
    return [run.config.env, code_digest(module_of(run.config.env))]


def protocol(run: Run[Any]) -> str:
    """All but the weights and the problems that decides a model's score."""
    code = code_digest("tasks.evaluate", "tasks.proxy")
    return json_digest(
        [run.config.play_settings(), run.config.evaluation.temperature, _env(run), code]
    )


@stage("bank", code=["components.envs.splits", "components.evaluation.banks"], reads=_env)
def make_bank(run: Run[Any], split: splits.Split, size: int) -> Artifact:
    return store_bank(run, splits.bank(build(run.config.env), split, size))


def store_bank(run: Run[Any], problems: Sequence[Problem]) -> Artifact:
    return run.store.put("bank", [], lambda folder: banks.write_bank(problems, folder))


@stage("evaluation", reads=protocol, unkeyed=["folder"])
def score_model(run: Run[Any], model: Artifact, folder: Path, bank: Artifact) -> Artifact:
    from components.agents.player import Player
    from components.models.loading import load_tokenizer
    from components.models.policy import Policy

    c = run.config
    policy, tokenizer = Policy.load_frozen(folder, c.model), load_tokenizer(folder, c.model)
    player = Player(
        policy, tokenizer, c.sampler, build(c.env).for_scoring(), c.agent, run.interrupt
    )
    episodes = play_bank(run, player, bank)
    return store_scores(run, [model, bank], [float(e.success) for e in episodes], episodes, {})


@stage("evaluation", code=["tasks.evaluate"], reads=_env)
def score_random(run: Run[Any], bank: Artifact) -> Artifact:
    solved = banks.random_outcomes(
        build(run.config.env).for_scoring(), banks.read_bank(run.store.path(bank))
    )
    return store_scores(run, [bank], solved, [], {})


def score_held_out(run: TrainingRun, model: Artifact, bank: Artifact) -> dict[str, Artifact]:
    """The export itself, beside the untrained model and a random policy."""
    return {
        "trained": score_model(run, model=model, folder=run.store.path(model), bank=bank),
        "base": score_model(run, model=run.base, folder=run.base_folder, bank=bank),
        "random": score_random(run, bank=bank),
    }


def read_outcomes(store: Store, digest: str) -> list[tuple[str, float]]:
    """(problem id, score) for each problem of the bank."""
    outcomes = read_json(store.root / "scores" / digest / "scores.json")["outcomes"]
    return [(problem, value) for problem, value in outcomes]


def play_bank(run: Run[Any], player: "Player", bank: Artifact) -> list[Episode]:
    problems = banks.read_bank(run.store.path(bank))
    return player.play(problems, 1, run.config.evaluation.temperature, banks.SEED)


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
        write_json(folder / "scores.json", {"metric": banks.METRIC, "outcomes": outcomes})
        if episodes:
            write_episodes(episodes, folder / "episodes.parquet")

    return run.store.put("scores", parents, write, info | {"score": score(banks.METRIC, values)})
