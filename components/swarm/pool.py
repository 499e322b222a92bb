"""Tracks a server's episodes from their beginning to their batch. It is not thread-safe."""

import asyncio
import secrets
import time
from collections import Counter, OrderedDict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

from pydantic import PositiveFloat, PositiveInt

from components.common.settings import Settings
from components.swarm.calls import Answer, turns_of
from components.swarm.evaluations import Evaluations
from components.swarm.wire import Begin, End, Refused, State, Status, wrong_key
from components.types import Episode

_WAIT_SECONDS = 0.5  # After this wait, the client sends its heartbeats and asks again.
_TICK_SECONDS = 0.02
_REMEMBERED = 100_000  # This many ended episodes are remembered, so `end` is idempotent.
_OVERFULL = 4  # With this many batches' worth of episodes, a batch closes even without full groups.


class SwarmSettings(Settings):
    idle_seconds: PositiveFloat = 240  # An episode expires after this long without a call.
    # Even a busy episode expires after this long, as a batch may be waiting for it.
    episode_seconds: PositiveFloat = 3600
    max_open: PositiveInt = 4096  # The most episodes that are open at once.
    max_calls: PositiveInt = 256  # The most calls of the model in one episode.
    max_body_bytes: PositiveInt = 4_000_000  # The largest request.


@dataclass
class OpenEpisode:
    request_id: str
    evaluation: bool
    id: str = field(default_factory=lambda: secrets.token_hex(16))
    key: str = field(default_factory=lambda: f"sk-{secrets.token_urlsafe(32)}")
    began: float = field(default_factory=time.monotonic)
    touched: float = field(default_factory=time.monotonic)
    busy: int = 0  # The number of calls in flight.
    answers: list[Answer] = field(default_factory=list)


class Pool:
    def __init__(self, settings: SwarmSettings, model: str, groups: int, group_size: int) -> None:
        self.settings, self.model = settings, model
        self.state: State = "starting"
        self.version = 0
        self.stopping = False
        self.fault: BaseException | None = None  # A sampler's error, which `collect` re-raises.
        self.evaluations = Evaluations()
        self._groups, self._group_size = groups, group_size
        self._open: dict[str, OpenEpisode] = {}
        self._by_key: dict[str, OpenEpisode] = {}
        self._by_request: dict[str, OpenEpisode] = {}
        self._ended: OrderedDict[str, bool] = OrderedDict()
        self._accepted: dict[str, list[Episode]] = {}
        self._counts: Counter[str] = Counter()
        self._mean_reward: float | None = None
        self._admitting = asyncio.Event()

    async def begin(self, request: Begin) -> OpenEpisode | None:
        """Opens an episode, or returns None if the client must ask again."""
        if not self._admits(request):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._admitting.wait(), _WAIT_SECONDS)
        if known := self._by_request.get(request.request_id):
            return known
        if self.stopping:
            raise Refused(409, "stopping", "the server is stopping")
        if not self._admits(request):
            return None
        if len(self._open) >= self.settings.max_open:
            raise Refused(429, "too_many_episodes", "swarm.max_open episodes are open")
        episode = OpenEpisode(request.request_id, request.evaluation)
        self._open[episode.id] = self._by_key[episode.key] = episode
        self._by_request[request.request_id] = episode
        return episode

    def episode_of(self, key: str) -> OpenEpisode:
        if (episode := self._by_key.get(key)) is None:
            raise wrong_key()
        episode.touched = time.monotonic()
        return episode

    def end(self, request: End) -> bool:
        """Returns whether the episode will be trained on. A refused request leaves it open."""
        if (episode := self._open.get(request.episode_id)) is None:
            return self._ended.get(request.episode_id, False)
        if episode.evaluation and (reward := _total(request)) is not None:
            self.evaluations.add(self.version, request.task_id, reward)
        if episode.evaluation or self.state == "serving" or not episode.answers:
            self._close(episode, "untrained")
            return False
        if request.reward is None and request.call_rewards is None:
            raise Refused(400, "invalid_request", "give reward, call_rewards, or both")
        rewards = [r or 0.0 for r in _by_call(episode, request.call_rewards, "call_rewards")]
        rewards[-1] += request.reward or 0.0
        calls = zip(
            turns_of(episode.answers),
            rewards,
            _by_call(episode, request.states, "states"),
            strict=True,
        )
        turns = tuple(replace(turn, reward=reward, state=state) for turn, reward, state in calls)
        made = Episode(
            request.task_id, 0, 0, turns, sum(rewards) > 0, "done", policy_version=self.version
        )
        self._accepted.setdefault(request.task_id, []).append(made)
        self._close(episode, "accepted")
        if self.state == "collecting" and self._is_full():
            self._enter("draining")
        return True

    def abort(self, episode_id: str) -> None:
        if episode := self._open.get(episode_id):
            self._close(episode, "aborted")

    def heartbeat(self, episode_ids: Sequence[str]) -> list[str]:
        """Keeps the episodes from expiring, and returns the ids that are no longer open."""
        for episode in filter(None, map(self._open.get, episode_ids)):
            episode.touched = time.monotonic()
        return [episode_id for episode_id in episode_ids if episode_id not in self._open]

    def status(self) -> Status:
        return Status(
            state=self.state,
            policy_version=self.version,
            model=self.model,
            open=len(self._open),
            accepted=sum(map(len, self._accepted.values())),
            full_groups=self._full_groups(),
            groups=self._groups,
            group_size=self._group_size,
            counts=dict(self._counts),
            mean_reward=self._mean_reward,
        )

    async def collect(self, version: int, groups: int | None) -> list[Episode]:
        """Admits episodes until a batch is full and none is open. Returns every accepted episode.

        With no `groups`, it serves without training. A stop makes it return at once.
        """
        if version != self.version:  # The trainer has gone back to a checkpoint.
            self._accepted.clear()
        if groups:
            self.evaluations.drop_after(version)
        self.version, self._groups, self.fault = version, groups or self._groups, None
        self._enter("serving" if not groups else "draining" if self._is_full() else "collecting")
        try:
            while not self.stopping and (self._open or self.state != "draining"):
                await asyncio.sleep(_TICK_SECONDS)
                self._expire()
                if self.fault:
                    raise self.fault
        finally:
            self._enter("stopping" if self.stopping else "updating")
            for episode in list(self._open.values()):
                self._close(episode, "aborted")
        batch, self._accepted = sorted(self._accepted.items()), {}
        episodes = [
            replace(episode, group=group, index=index)
            for group, (_, members) in enumerate(batch)
            for index, episode in enumerate(members)
        ]
        if episodes:
            self._counts["trained"] += len(episodes)
            self._mean_reward = fmean(episode.env_return for episode in episodes)
        return episodes

    def _admits(self, request: Begin) -> bool:
        return self._admitting.is_set() or (request.urgent and self.state == "draining")

    def _enter(self, state: State) -> None:
        self.state = state
        if state in ("collecting", "serving"):
            self._admitting.set()
        else:
            self._admitting.clear()

    def _full_groups(self) -> int:
        return sum(len(members) >= self._group_size for members in self._accepted.values())

    def _is_full(self) -> bool:
        waiting = sum(map(len, self._accepted.values()))
        overfull = waiting >= _OVERFULL * self._groups * self._group_size
        return overfull or self._full_groups() >= self._groups

    def _expire(self) -> None:
        now, settings = time.monotonic(), self.settings
        for episode in list(self._open.values()):
            idle = not episode.busy and now - episode.touched > settings.idle_seconds
            if idle or now - episode.began > settings.episode_seconds:
                self._close(episode, "expired")

    def _close(self, episode: OpenEpisode, how: str) -> None:
        del self._open[episode.id], self._by_key[episode.key], self._by_request[episode.request_id]
        self._counts[how] += 1
        self._ended[episode.id] = how == "accepted"
        if len(self._ended) > _REMEMBERED:
            self._ended.popitem(last=False)


def _total(request: End) -> float | None:
    given = request.call_rewards
    if request.reward is None and given is None:
        return None
    return (request.reward or 0.0) + sum(given.values() if isinstance(given, dict) else given or ())


def _by_call(
    episode: OpenEpisode, given: Sequence[Any] | Mapping[str, Any] | None, name: str
) -> list[Any]:
    ids = [answer.call.id for answer in episode.answers]
    if isinstance(given, Sequence):
        if len(given) != len(ids):
            counts = f"{len(given)} entries, and the episode made {len(ids)} calls"
            raise Refused(400, "invalid_request", f"{name} has {counts}")
        return list(given)
    if unknown := set(given or ()) - set(ids):
        raise Refused(400, "invalid_request", f"{name}: {min(unknown)} is no call of this episode")
    return [(given or {}).get(response_id) for response_id in ids]
