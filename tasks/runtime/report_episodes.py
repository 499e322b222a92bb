"""Finds the episodes that a run's report shows: scored ones, the last step's, and logs."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import polars as pl

from components.advantages.turns import turn_table
from components.common.targets import build, resolve
from components.envs.base import Env
from components.evaluation.banks import read_bank
from components.io.episodes import read_episodes
from components.io.files import DamagedFile
from components.io.store import Store
from components.logs import export
from components.logs.table import FIELDS, batches, trajectories
from components.report.episodes import EpisodeSet, Item, Shown, result_of, scored_set, shown_episode
from components.report.games import last_state, legend_of
from components.types import POLICY, Artifact, Episode, Problem
from tasks.runtime.folders import RunFolder

_SHOWN = 12  # Episodes of the last step, kept logs, and dropped logs.
_SHOWN_OF_A_GROUP = 4


class StoredEpisodes:
    def __init__(
        self,
        store: Store,
        phase: dict[str, Any],
        summary: dict[str, Any],
        artifacts: list[Artifact],
    ) -> None:
        self._store, self._phase, self._summary = store, phase, summary
        self._artifacts = [a for a in artifacts if self._path(a).exists()]  # Those with episodes.
        self._kinds = {artifact.digest: artifact.kind for artifact in artifacts}

    def legend(self) -> dict[str, str]:
        return legend_of(self._env) if self._artifacts else {}

    def scored(self) -> Iterator[EpisodeSet]:
        """For each role, the trained model's episodes on one bank, beside the untrained model's."""
        name, scores, untrained = self._lineups()
        if scores is None:
            return
        episodes = read_episodes(self._path(scores))
        before = read_episodes(self._path(untrained)) if untrained else []
        by_reward = scores.info["score"]["metric"] == "reward" or "reward" in scores.info["score"]
        show = partial(self._shown_of_bank, self._bank(scores))
        for role in dict.fromkeys(episode.role for episode in episodes):
            own, own_before = ([e for e in some if e.role == role] for some in (episodes, before))
            title = name if role == POLICY else f"{name}, {role}"
            yield scored_set(title, own, own_before, by_reward, show)

    def trained_on(self) -> Iterator[EpisodeSet]:
        """A few episodes from each group of the last step, those that were trained on first."""
        steps = [artifact for artifact in self._artifacts if artifact.kind == "episodes"]
        if not (steps and "advantage" in self._phase):
            return
        played = read_episodes(self._path(steps[-1]))
        for role in dict.fromkeys(episode.role for episode in played):
            own = [episode for episode in played if episode.role == role]
            name = "Last training step" + f", {role}" * (role != POLICY)
            yield EpisodeSet(name, list(self._with_advantages(own)), len(own))

    def _with_advantages(self, episodes: Sequence[Episode]) -> Iterator[Item]:
        settings = self._phase.get("roles", {}).get(episodes[0].role, self._phase)
        turns = build(settings["advantage"])(turn_table(episodes))
        kept = set(build(settings["filter"])(turns)["group"])
        order = sorted(
            enumerate(episodes),
            key=lambda e: (e[1].index >= _SHOWN_OF_A_GROUP, e[1].group not in kept),
        )
        for at, episode in order[:_SHOWN]:
            advantages = turns.filter(pl.col("episode") == at)["advantage"].to_list()
            group = f"group {episode.group + 1}{'' if episode.group in kept else ' (filtered out)'}"
            last = last_state(self._env, episode) if self._env else None
            title = f"{group}, episode {episode.index + 1}: {result_of(episode)}"
            yield Item(title, [shown_episode(episode, advantages, last)])

    def _lineups(self) -> tuple[str, Artifact | None, Artifact | None]:
        """Returns the bank's name, the scores to show, and the untrained model's on that bank."""
        summary = self._summary
        scores = [a for a in self._artifacts if a.kind == "scores" and a.info.get("score")]
        owners = [*summary.get("roles", {}).values()] or [summary]
        evaluation = owners[0]["evaluation"]
        exports = {Path(own["model_path"]).name for own in owners if own.get("model_path")}
        is_held_out = bool(evaluation["held_out"].get("base"))
        known = evaluation["held_out"] if is_held_out else evaluation.get("proxy_lineups", {})
        name = "Held-out problems" if is_held_out else "Proxy problems"

        def scored_as(score: dict[str, Any] | None) -> list[Artifact]:
            return [a for a in scores if score and _is_reported_as(a.info["score"], score)]

        if digest := summary.get("outcomes", {}).get("held_out" if is_held_out else "proxy"):
            trained = [a for a in scores if a.digest == digest]
        else:
            trained = scored_as(known.get("team") or known.get("trained"))
            trained = [a for a in trained if exports <= set(a.parents)]
        untrained = scored_as(known.get("base") or evaluation.get("proxy_base"))
        if not trained and untrained:
            return f"{name}, untrained", untrained[-1], None
        if not trained:
            last = scores[-1] if scores and "outcomes" not in summary else None
            return "Scored problems" if "score" in summary else "Last evaluation", last, None
        untrained = [
            a
            for a in untrained
            if a.parents[-1] == trained[-1].parents[-1]  # The bank.
            and exports.isdisjoint(a.parents)
            and self._kinds.get(a.parents[0]) != "checkpoint"
        ]
        # An earlier phase's export may have scored exactly as the base did.
        untrained.sort(key=lambda a: self._kinds.get(a.parents[0]) == "base")
        return name, trained[-1], untrained[-1] if untrained else None

    def _shown_of_bank(self, problems: Sequence[Problem], episode: Episode) -> Shown:
        problem = problems[episode.group] if episode.group < len(problems) else None
        env = self._env.for_scoring() if self._env and problem else None
        return shown_episode(episode, last=last_state(env, episode, problem) if env else None)

    def _bank(self, scores: Artifact) -> list[Problem]:
        """Only a game's problems are needed, to play its episodes again."""
        with suppress(OSError, DamagedFile):
            return read_bank(self._store.root / "bank" / scores.parents[-1]) if self._env else []
        return []

    @cached_property
    def _env(self) -> Env | None:
        """The run's env, if it is a game. The run may have failed because it cannot be built."""
        with suppress(Exception):
            if issubclass(resolve(self._phase["env"])[0], Env):
                env: Env = build(self._phase["env"])
                return env
        return None

    def _path(self, artifact: Artifact) -> Path:
        return self._store.path(artifact) / "episodes.parquet"


def _is_reported_as(stored: dict[str, Any], reported: dict[str, Any]) -> bool:
    """A summary gives the partial credit in place of a solve rate of 0."""
    keys = ("metric", "mean", "n", "stderr")
    forms = stored, stored.get("reward") or {}
    return any(all(form.get(key) == reported[key] for key in keys) for form in forms)


def logs_of(folder: RunFolder, summary: dict[str, Any]) -> Iterator[EpisodeSet]:
    if "kept" not in (counts := summary.get("counts", {})):
        return
    if items := list(_first_logs(folder.path / export.KEPT, [])):
        yield EpisodeSet("Kept logs", items, counts["kept"])
    if items := list(_first_logs(folder.path / export.DROPPED, ["reason"])):
        yield EpisodeSet("Dropped logs", items, sum(counts["dropped"].values()))


def _first_logs(path: Path, extra: list[str]) -> Iterator[Item]:
    tables = batches(path, [*FIELDS, *extra]) if path.exists() else ()
    if (batch := next((table.head(_SHOWN) for table in tables if len(table)), None)) is None:
        return
    for at, (row, log) in enumerate(zip(batch.to_dicts(), trajectories(batch), strict=True)):
        episode = log.episode()
        episode.scores.update(json.loads(row["scores"] or "{}"))
        why = f", dropped as {row['reason']}" if extra else ""
        yield Item(f"log {at + 1}{why}", [shown_episode(episode)])
