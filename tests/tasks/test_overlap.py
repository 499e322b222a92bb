"""The order of overlapped rollouts, with a scripted player."""

import asyncio
import threading
from contextlib import closing

import pytest

from components.common.interrupt import Interrupt, Interrupted
from tasks.batches.overlap import PlayAhead


def rollouts(staleness, play, until=6):
    interrupt = Interrupt()
    return closing(PlayAhead(play, staleness, until, interrupt)), interrupt


@pytest.mark.parametrize("staleness", [0, 1, 3])
def test_each_step_is_played_once_and_never_staler_than_allowed(staleness):
    played = []

    async def play(step, version):
        played.append(step)
        return version

    with rollouts(staleness, play)[0] as ahead:
        versions = [ahead.take(step) for step in range(1, 7)]
    assert versions == [max(0, step - 1 - staleness) for step in range(1, 7)]
    assert len(played) == len(set(played)) == 6


def test_the_next_rollout_runs_during_the_update_and_is_cancelled_with_the_segment():
    began, cancelled, calls = threading.Event(), threading.Event(), []

    async def play(step, version):
        calls.append(version)
        if len(calls) == 2:
            began.set()
            try:
                await asyncio.Event().wait()
            finally:
                cancelled.set()

    opened, interrupt = rollouts(1, play)
    with opened as ahead:
        ahead.take(1)
        assert began.wait(30)
        interrupt.request()
        with pytest.raises(Interrupted):
            ahead.take(2)
    assert cancelled.is_set()


def test_a_retry_after_a_failure_plays_the_same_step():
    failures = [ConnectionError()]

    async def play(step, version):
        if failures:
            raise failures.pop()
        return step

    with rollouts(2, play)[0] as ahead, rollouts(0, play)[0] as plain:
        with pytest.raises(ConnectionError):
            ahead.take(1)
        assert [ahead.take(1), ahead.take(2)] == [plain.take(1), plain.take(2)]
