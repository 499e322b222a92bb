"""Rollouts, evaluations and judging, cut into shards for a cluster and put together again.

Every draw has a seed of its own, so how the problems are cut changes only rounding.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from components.agents.game import GameAgent
from components.common.interrupt import Interrupt
from components.common.targets import Section, build
from components.models.settings import ModelSettings
from components.sampling.settings import SamplerSettings
from components.types import Group, JudgeContext, Problem, Scores
from tasks.runtime.cluster import Cluster
from tasks.runtime.run import Run

if TYPE_CHECKING:
    from tasks.player import Played, Player
    from tasks.training_run import RecipeRun

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cast:
    """All that any process needs to load a player."""

    folder: Path
    model: ModelSettings
    sampler: SamplerSettings
    env: Section | None
    agent: GameAgent
    scoring: bool
    learns: bool = False  # If so, it has the weights that a checkpoint holds.

    @classmethod
    def of(cls, run: Run[Any], folder: Path, scoring: bool) -> "Cast":
        c = run.config
        return cls(folder, c.model, c.sampler, c.env, c.agent, scoring)

    def with_model(self, **settings: Any) -> "Cast":
        return replace(self, model=self.model.model_copy(update=settings))

    def load(self, interrupt: Interrupt) -> "Player":
        from components.models.loading import load_tokenizer
        from components.models.policy import Policy
        from tasks.player import Player

        folder, model, env = self.folder, self.model, build(self.env) if self.env else None
        policy = Policy.load(folder, model, 0) if self.learns else Policy.load_frozen(folder, model)
        env = env.for_scoring() if env and self.scoring else env
        return Player(
            policy, load_tokenizer(folder, model), self.sampler, env, self.agent, interrupt
        )


@dataclass(frozen=True)
class Draws:
    """The arguments of `Player.prepare`, after the problems."""

    episodes: int
    temperature: float
    seed: int
    policy_version: int = 0


def play_live(
    run: "RecipeRun[Any]", name: str, player: "Player", problems: Sequence[Problem], draws: Draws
) -> "Played":
    """With the weights in memory: on the run's cluster, unless it has none or vLLM samples."""
    from components.learning.checkpoints import save_weights
    from components.models.loading import trainable

    if run.cluster is None or player.served:
        return run.interrupt.run(player.prepare(problems, **vars(draws)))
    cast = Cast.of(run, run.base_folder, scoring=player.env is not run.env)
    cast = replace(cast, learns=True).with_model(dtype=player.policy.dtype_name)
    with run.store.scratch_folder() as weights:
        save_weights(weights, trainable(player.policy.model))
        return _spread(run.cluster, name, cast, weights, problems, draws)


def play_saved(run: Run[Any], cast: Cast, problems: Sequence[Problem], draws: Draws) -> "Played":
    """With a model folder. Given a cluster, this process loads nothing."""
    if run.cluster is None:
        return run.interrupt.run(cast.load(run.interrupt).prepare(problems, **vars(draws)))
    return _spread(run.cluster, "evaluation", cast, None, problems, draws)


def _spread(
    cluster: Cluster,
    name: str,
    cast: Cast,
    weights: Path | None,
    problems: Sequence[Problem],
    draws: Draws,
) -> "Played":
    from components.models.loading import choose_device

    if not cluster.settings.gpus and choose_device(cast.model).type == "cuda":
        log.warning("runner.gpus is 0, so Ray's workers sample on CPUs; set it to use your GPUs")
    cast = cast.with_model(device="cuda" if cluster.settings.gpus else "cpu")
    parts = cluster.split(problems)
    shards = [partial(_play, cast, weights, part, draws) for part in parts]
    played = cluster.map(name, shards, cast.env)
    episodes = [
        replace(episode, group=first + episode.group)
        for first, (some, _) in zip(accumulate(map(len, parts), initial=0), played, strict=False)
        for episode in some
    ]
    return episodes, {
        "tokens/rollout_distinct": sum(own["tokens/rollout_distinct"] for _, own in played),
        "seconds/sampler": max(own["seconds/sampler"] for _, own in played),
    }


def score_groups(
    cluster: Cluster, judge: Section, hearing: JudgeContext, groups: Sequence[Group]
) -> list[Sequence[Scores]]:
    """A group is never cut. The failures are counted afterwards, over all the shards."""
    parts = cluster.split(groups)
    section, own = _shared(judge, len(parts)), replace(hearing, interrupt=Interrupt(), spread=None)
    shards = [partial(_score, section, own, part) for part in parts]
    return [*chain(*cluster.map("judge", shards, judge))]


def _shared(settings: Any, shards: int) -> Any:
    """A judge's, with one shard's part of each endpoint's limits."""
    if not isinstance(settings, dict):
        return settings
    if "url" not in settings or "concurrency" not in settings:
        return {key: _shared(value, shards) for key, value in settings.items()}
    rate = settings.get("requests_per_minute")
    return settings | {
        "concurrency": max(1, settings["concurrency"] // shards),
        "requests_per_minute": rate and rate / shards,
    }


# The rest runs on a worker, which keeps its last player from shard to shard.
_loaded: list[tuple[Cast, "Player"]] = []


def _score(
    judge: Section, hearing: JudgeContext, groups: Sequence[Group]
) -> list[Sequence[Scores]]:
    return list(build(judge).score_groups(groups, hearing))


def _play(cast: Cast, weights: Path | None, problems: Sequence[Problem], draws: Draws) -> "Played":
    from components.learning.checkpoints import load_weights
    from components.models.allocator import release_memory
    from components.models.loading import trainable

    if not _loaded or _loaded[0][0] != cast:
        _loaded.clear()
        release_memory()
        _loaded.append((cast, cast.load(Interrupt())))
    player = _loaded[0][1]
    if weights:
        load_weights(weights, trainable(player.policy.model))
    return Interrupt().run(player.prepare(problems, **vars(draws)))
