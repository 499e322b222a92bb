"""Users' games that block, hang, raise, fork or need the main thread."""

import asyncio
import io
import multiprocessing
import os
import random
import signal
import sqlite3
import sys
import threading
import time
from contextlib import redirect_stdout
from typing import Any

import pytest

from components.agents import POLICY, ChatModel, Reply
from components.agents.faults import count_failures
from components.agents.game import GameAgent
from components.agents.play import play_batch
from components.agents.trial import try_out
from components.common import user_code
from components.common.errors import RollforgeError
from components.common.interrupt import Interrupt, Interrupted
from components.common.threads import beside_this_thread
from components.common.user_code import PlayLimits, waiting
from components.envs import Env, Problem, Step
from components.sampling.lockstep import current_episode
from tests.logs import say
from tests.support import random_outcomes

WON = Step(1.0, True, True)


class Scripted(Env):
    """`methods(number)` gives the methods of that problem's game."""

    methods: Any
    max_turns: int = 2

    def instructions(self):
        return ""

    def draw(self, rng):
        number = str(rng.randrange(1000))
        return Problem(number, number)

    def start(self, problem):
        methods = {"observe": lambda: "Go"} | self.methods(int(problem.text))
        return type("Game", (), {k: staticmethod(v) for k, v in methods.items()})()


class Last(ChatModel):
    """Waits at the barrier as a real sampler does, and takes the last choice."""

    async def generate(self, query):
        barrier, episode = current_episode.get()
        with waiting():
            await barrier.submit(episode, list, None)
        return Reply(say("assistant", (query.choices or ["Text"])[-1]))


def problems(count):
    return [Problem(str(number), str(number)) for number in range(count)]


def play(methods, count, interrupt=None, model=None, **limits):
    env, models = Scripted(methods=methods), {POLICY: model or Last()}
    batch = play_batch(GameAgent(), env, problems(count), models, 1, 0, limits=PlayLimits(**limits))
    return (interrupt or Interrupt()).run(batch)[0]


def meeting(count):
    """Steps that end only once `count` of them are running: sync, async, and async on a thread."""
    threads, tasks = threading.Barrier(count, timeout=30), asyncio.Barrier(count)

    def sync(reply):
        threads.wait()
        return WON

    async def pure(reply):
        await asyncio.wait_for(tasks.wait(), 30)
        return WON

    async def on_a_thread(reply):
        return await asyncio.to_thread(sync, reply)

    return sync, pure, on_a_thread


@pytest.mark.parametrize("act", meeting(64))
def test_64_steps_run_at_the_same_time_in_one_batch_after_another(act):
    for _ in range(2):  # A user's asyncio objects must outlive a batch.
        assert [episode.error for episode in play(lambda _: {"act": act}, 64)] == [None] * 64


def test_no_more_than_the_limit_run_at_once_and_waiting_for_a_turn_is_no_hang():
    running, most = set(), []

    def act(reply):
        running.add(threading.get_ident())
        most.append(len(running))
        time.sleep(0.1)
        running.remove(threading.get_ident())
        return WON

    episodes = play(lambda _: {"act": act}, 36, concurrency=3, timeout_seconds=1)
    assert (max(most), count_failures(episodes)) == (3, {})


def divides(reply):
    return 1 / 0


def sleeps(reply):
    time.sleep(600)


async def never_wakes(reply):
    await asyncio.sleep(600)


async def exits(reply):
    sys.exit(3)


FAULTS = [
    (divides, "exception", "return 1 / 0"),
    (sleeps, "timeout", "time.sleep(600)"),
    (never_wakes, "timeout", "rollout.timeout_seconds=1"),
    (exits, "exception", "sys.exit(3)"),
    (lambda reply: sys.exit(3), "exception", "SystemExit: 3"),
    (lambda reply: next(iter(())), "exception", "StopIteration"),
    (lambda reply: Step(float("nan"), True), "bad_reward", "the reward nan"),
    (lambda reply: Step(None, True), "bad_reward", "the reward None"),
    (lambda reply: (1.0, True), "exception", "Game.act must return a Step"),
]


def test_each_fault_costs_one_episode_shows_the_users_lines_and_closes_the_game():
    acts, closed = [*(act for act, _, _ in FAULTS), lambda reply: Step(1.0, False)], []

    def methods(number):
        return {"act": acts[number], "close": lambda: closed.append(number)}

    *failed, sound = play(methods, len(acts), timeout_seconds=1)
    assert (sound.env_return, sound.error) == (2, None)  # It waited for the hung ones unharmed.
    assert sorted(closed) == list(range(len(acts)))
    for number, (episode, (_, cause, shown)) in enumerate(zip(failed, FAULTS, strict=True)):
        assert (episode.is_set_aside, episode.end_reason) == (True, cause)
        assert shown in episode.error and f"in problem {number}" in episode.error
        assert "components/common" not in episode.error and "asyncio/" not in episode.error


def test_a_samplers_error_is_not_an_episodes_fault():
    class Broken(ChatModel):
        async def generate(self, query):
            with waiting():
                raise ConnectionError("the engine died")

    with pytest.raises(ConnectionError):
        play(lambda _: {}, 2, model=Broken())


@pytest.mark.parametrize(("act", "concurrency"), [(sleeps, 64), (never_wakes, 64), (sleeps, 1)])
def test_ctrl_c_ends_hung_episodes_and_closes_their_games(act, concurrency):
    interrupt, closed, started = Interrupt(), [], []

    def methods(number):
        started.append(number)
        if number == 2:
            threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        return {"act": act, "close": lambda: closed.append(number)}

    with interrupt.listening(), pytest.raises(Interrupted):
        play(methods, 3, interrupt, concurrency=concurrency, timeout_seconds=60)
    assert sorted(closed) == sorted(started) == [0, 1, 2]


def test_a_child_that_a_step_forks_dies_when_it_is_terminated():
    def act(reply):
        child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[20])
        child.start()
        child.terminate()
        child.join()
        return Step(child.exitcode, True)

    with Interrupt().listening():
        episodes = play(lambda _: {"act": act}, 4)
    assert [episode.env_return for episode in episodes] == [-signal.SIGTERM] * 4


def test_a_game_keeps_to_one_thread(caplog):
    def own_connection(_number):
        own = sqlite3.connect(":memory:")
        return {"act": lambda reply: Step(own.execute("select 3").fetchone()[0], True)}

    assert [episode.env_return for episode in play(own_connection, 3)] == [3] * 3
    assert caplog.text == ""


def test_code_that_raises_outside_the_main_thread_is_moved_there(monkeypatch, caplog):
    monkeypatch.setattr(user_code, "_main_thread_files", set())
    shared = sqlite3.connect(":memory:")
    episodes = play(
        lambda _: {"act": lambda reply: Step(shared.execute("select 2").fetchone()[0], True)}, 3
    )
    assert [episode.env_return for episode in episodes] == [2] * 3
    assert "needs the main thread, since it raised ProgrammingError" in caplog.text


class Checker:
    def limit(self):
        signal.signal(signal.SIGALRM, signal.signal(signal.SIGALRM, signal.SIG_IGN))

    def act(self, reply):
        try:
            self.limit()
        except Exception:
            return Step(0, True)
        return WON


def captures(reply):
    with redirect_stdout(io.StringIO()) as printed:
        time.sleep(0.01)
        print("x", end="")
    return Step(float(printed.getvalue() == "x"), True)


def seeds(reply):
    random.seed(1)
    time.sleep(0.01)
    return Step(float(random.random() == random.Random(1).random()), True)


@pytest.mark.parametrize("in_a_notebook", [False, True])
@pytest.mark.parametrize(
    "act", [Checker().act, lambda reply: Checker().act(reply), captures, seeds]
)
def test_code_that_threads_would_silently_break_gives_its_usual_result(act, in_a_notebook, caplog):
    def run():
        return play(lambda _: {"act": act}, 8)

    episodes = beside_this_thread(run) if in_a_notebook else run()
    assert [episode.env_return for episode in episodes] == [1] * 8
    assert "Its calls run one at a time" in caplog.text


def test_a_blocked_event_loop_is_shown_and_does_not_hang_the_next_batch():
    async def blocks(reply):
        time.sleep(600)

    async def sound(reply):
        return WON

    assert "time.sleep(600)" in play(lambda _: {"act": blocks}, 2, timeout_seconds=0.2)[0].error
    assert play(lambda _: {"act": sound}, 1, timeout_seconds=30)[0].success


def test_each_state_may_have_its_own_choices_and_the_random_baseline_takes_them():
    def methods(number):
        replies = []

        def act(reply):
            replies.append(reply)
            return Step(0, len(replies) == 2, reply == "b1")

        return {"act": act, "choices": lambda: [f"a{len(replies)}", f"b{len(replies)}"]}

    (episode,) = play(methods, 1)
    assert [message["content"] for message in episode.messages[1::2]] == ["b0", "b1"]
    assert 30 < sum(random_outcomes(Scripted(methods=methods), problems(100))) < 70


@pytest.mark.parametrize(
    ("methods", "said"),
    [
        ({"act": lambda: WON}, "takes 0 positional arguments"),
        ({"act": lambda reply: {}["answer"]}, "KeyError: 'answer'"),
        ({"observe": lambda: [1, 2]}, "observe must return text"),
        ({"act": divides, "choices": lambda: "ab"}, "ZeroDivisionError"),
        ({"act": lambda reply: {"Up": WON}[reply]}, None),  # A model may well say Up.
        ({"act": lambda reply: Step(0, False)}, None),
    ],
)
def test_a_trial_refuses_a_mistake_but_not_a_game_that_dislikes_its_replies(methods, said):
    trial = try_out(GameAgent(), Scripted(methods=lambda _: methods), PlayLimits())
    if said is None:
        assert asyncio.run(trial) is None
    else:
        with pytest.raises(RollforgeError, match=f"a trial before training failed.*{said}"):
            asyncio.run(trial)
