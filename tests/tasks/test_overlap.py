"""The order of overlapped rollouts, with a scripted player."""

import asyncio
import threading
from types import SimpleNamespace

import pytest

from components.common.interrupt import Interrupt, Interrupted
from components.envs.sokoban import SokobanEnv
from flows.train_recipe import configure
from tasks.overlap import Rollouts


def rollouts(staleness, play, until=6):
    arguments = ["+recipe=sokoban_grpo", "sampler=vllm", "rollout.groups=1"]
    config = configure([*arguments, f"rollout.max_staleness={staleness}"])
    run = SimpleNamespace(config=config, env=SokobanEnv(), interrupt=Interrupt(), cluster=None)
    player = SimpleNamespace(
        prepare=lambda problems, policy_version, **_: play(problems, policy_version)
    )
    return Rollouts(run, player, until), run.interrupt


@pytest.mark.parametrize("staleness", [0, 1, 3])
def test_each_step_is_played_once_and_never_staler_than_allowed(staleness):
    played = []

    async def play(problems, version):
        played.append(problems[0].id)
        return version

    with rollouts(staleness, play)[0] as ahead:
        versions = [ahead.take(step) for step in range(1, 7)]
    assert versions == [max(0, step - 1 - staleness) for step in range(1, 7)]
    assert len(played) == len(set(played)) == 6


def test_the_next_rollout_runs_during_the_update_and_is_cancelled_with_the_segment():
    began, cancelled, calls = threading.Event(), threading.Event(), []

    async def play(problems, version):
        calls.append(version)
        if len(calls) == 2:
            began.set()
            try:
                await asyncio.Event().wait()
            finally:
                cancelled.set()

    ahead, interrupt = rollouts(1, play)
    with ahead:
        ahead.take(1)
        assert began.wait(30)
        interrupt.request()
        with pytest.raises(Interrupted):
            ahead.take(2)
    assert cancelled.is_set()


def test_a_retry_after_a_failure_plays_the_same_problems():
    failures = [ConnectionError()]

    async def play(problems, version):
        if failures:
            raise failures.pop()
        return problems

    with rollouts(2, play)[0] as ahead, rollouts(0, play)[0] as plain:
        with pytest.raises(ConnectionError):
            ahead.take(1)
        assert [ahead.take(1), ahead.take(2)] == [plain.take(1), plain.take(2)]
