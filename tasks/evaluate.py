"""Banks, and the scores of policies on them."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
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


def _protocol(run: Run[Any]) -> str:
    """All but the weights and the problems that decides a model's score."""
    code = code_digest("tasks.evaluate")
    return json_digest(
        [run.config.play_settings(), run.config.evaluation.temperature, _env(run), code]
    )


@stage("bank", code=["components.envs.splits", "components.evaluation.banks"], reads=_env)
def make_bank(run: Run[Any], split: splits.Split, size: int) -> Artifact:
    return store_bank(run, splits.bank(build(run.config.env), split, size))


def store_bank(run: Run[Any], problems: Sequence[Problem]) -> Artifact:
    return run.store.put("bank", [], lambda folder: banks.write_bank(problems, folder))


# Keyed by the checkpoint alone, unless `again` is set. The collapse guard goes by a checkpoint's
# first score, so that new evaluation settings never send a finished run down another path.
@stage("proxy_evaluation", unkeyed=["bank"], needs_files=False)
def score_proxy(
    run: TrainingRun, checkpoint: Artifact, bank: Artifact, again: str | None
) -> Artifact:
    episodes = _play(run, run.trainer_at(checkpoint).player, bank)
    solved, size = (
        [float(episode.success) for episode in episodes],
        run.config.evaluation.proxy_size,
    )
    info = {
        "protocol": _proxy_protocol(run, bank),
        "banks": [fmean(solved[start : start + size]) for start in range(0, len(solved), size)],
    }
    return _store_scores(run, [checkpoint, bank], solved, episodes, info)


def first_proxy(run: TrainingRun, checkpoint: Artifact, bank: Artifact) -> Artifact:
    return score_proxy(run, checkpoint=checkpoint, bank=bank, again=None)


def current_proxy(
    run: TrainingRun, checkpoint: Artifact, bank: Artifact, first: Artifact
) -> Artifact | None:
    """The score under this run's settings, or None if only retraining could give it."""
    protocol = _proxy_protocol(run, bank)
    if first.info["protocol"] == protocol:
        return first
    inputs: dict[str, Any] = {"checkpoint": checkpoint, "bank": bank, "again": protocol}
    there = score_proxy.cached(run, **inputs) or run.store.is_whole(checkpoint)
    return score_proxy(run, **inputs) if there else None


def _proxy_protocol(run: TrainingRun, bank: Artifact) -> str:
    return json_digest([_protocol(run), bank.digest, run.config.evaluation.proxy_size])


@stage("evaluation", reads=_protocol, unkeyed=["folder"])
def score_model(run: Run[Any], model: Artifact, folder: Path, bank: Artifact) -> Artifact:
    from components.agents.player import Player
    from components.models.policy import Policy

    c = run.config
    policy = Policy.load_frozen(folder, c.model)
    player = Player(folder, policy, c.model, c.sampler, build(c.env), c.agent, run.interrupt)
    episodes = _play(run, player, bank)
    return _store_scores(run, [model, bank], [float(e.success) for e in episodes], episodes, {})


@stage("evaluation", code=["tasks.evaluate"], reads=_env)
def score_random(run: Run[Any], bank: Artifact) -> Artifact:
    solved = banks.random_outcomes(build(run.config.env), banks.read_bank(run.store.path(bank)))
    return _store_scores(run, [bank], solved, [], {})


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


def _play(run: Run[Any], player: "Player", bank: Artifact) -> list[Episode]:
    problems = banks.read_bank(run.store.path(bank))
    return player.play(problems, 1, run.config.evaluation.temperature, banks.SEED)


def _store_scores(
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
