"""The batch function, its barrier, async games, and an agent from outside the package."""

import asyncio
import random
import subprocess
import sys
import time
from contextlib import nullcontext
from pathlib import Path

import pytest
import yaml

from components.agents import POLICY, Agent, ChatModel, EndpointError, Reply
from components.agents.collector import Collector, CollectSettings
from components.agents.faults import check_failures
from components.agents.game import GameAgent
from components.agents.play import play_batch
from components.agents.team import GlossaryTeam
from components.common.errors import RollforgeError
from components.common.targets import build
from components.envs import splits
from components.envs.sokoban import SokobanEnv
from components.envs.tools import ShopEnv
from components.envs.weave import WeaveEnv
from components.sampling.chat_models import SamplerChatModel
from components.sampling.lockstep import current_episode, in_lockstep
from tests.logs import say
from tests.support import load_model, play, random_outcomes, save_model

SOKOBAN = SokobanEnv(observation="grid", max_turns=3)
PROBLEMS = splits.training_problems(SOKOBAN, 4, seed=0, step=1)


class SlowSokoban(SokobanEnv):
    """Every method is async, and each step sleeps for a different time on every run."""

    seconds: float = 0.02

    async def start(self, problem):
        return SlowGame(super().start(problem), self.seconds)


class SlowGame:
    sleeping = most_sleeping = 0

    def __init__(self, game, seconds):
        self._game, self._seconds = game, seconds

    async def observe(self):
        return self._game.observe()

    async def state(self):
        return self._game.state()

    async def act(self, reply):
        SlowGame.sleeping += 1
        SlowGame.most_sleeping = max(SlowGame.most_sleeping, SlowGame.sleeping)
        await asyncio.sleep(self._seconds * random.uniform(0.5, 1))
        SlowGame.sleeping -= 1
        return self._game.act(reply)


@pytest.fixture
def model(tmp_path):
    """A small model, whose `batches` are the sizes of those that it has sampled."""
    model = load_model(save_model(tmp_path))
    model.batches, generate = [], model.engine.generate
    model.engine.generate = lambda batch: model.batches.append(len(batch)) or generate(batch)
    return model


def test_async_games_wait_together_and_give_the_same_episodes_and_batches_as_sync_ones(model):
    expected, batches = play(model, SOKOBAN, PROBLEMS, 4), model.batches.copy()
    model.batches.clear()
    SlowGame.most_sleeping = 0
    assert play(model, SlowSokoban(**SOKOBAN.model_dump()), PROBLEMS, 4) == expected
    assert (SlowGame.most_sleeping, model.batches) == (16, batches)
    assert (batches[0], len(batches)) == (16, 3)


def test_the_random_baseline_plays_async_games():
    problems = splits.bank(SokobanEnv(), "proxy", 40)
    outcomes = random_outcomes(SokobanEnv(), problems)
    assert random_outcomes(SlowSokoban(), problems) == outcomes
    assert 0 < sum(outcomes) < 40


async def wait_for_batch():
    barrier, episode = current_episode.get()
    await barrier.submit(episode, list, "a request")


def test_the_barrier_opens_when_every_episode_has_asked_or_ended():
    events = []

    async def ask(name):
        await wait_for_batch()
        events.append(name)

    async def fast():
        await ask("fast 1")
        await ask("fast 2")

    async def slow_with_two_requests():
        await asyncio.sleep(0.02)
        await asyncio.gather(ask("slow a"), ask("slow b"))
        await asyncio.sleep(0.02)
        events.append("slow ends")

    async def never_asks():
        await asyncio.sleep(0.05)
        events.append("silent ends")

    asyncio.run(in_lockstep([fast(), slow_with_two_requests(), never_asks()]))
    assert events == ["silent ends", "fast 1", "slow a", "slow b", "slow ends", "fast 2"]


def test_an_episode_that_raises_ends_those_that_wait_at_the_barrier():
    async def broken():
        await asyncio.sleep(0.01)
        raise KeyError("gone")

    with pytest.raises(KeyError):
        asyncio.run(asyncio.wait_for(in_lockstep([wait_for_batch(), broken()]), 30))


def test_a_model_that_needs_no_lockstep_does_not_wait_for_slow_episodes(model):
    sleeping = []

    class Unbatched:
        async def sample(self, request):
            sleeping.append(SlowGame.sleeping)
            return model.engine.generate([request])[0]

    chat_model = SamplerChatModel(model.chat, nullcontext(Unbatched()), 1.0, 4)
    env = SlowSokoban(**SOKOBAN.model_dump(), seconds=0.2)
    agent = GameAgent(instructions=False)
    asyncio.run(play_batch(agent, env, PROBLEMS, {POLICY: chat_model}, 4, seed=0))
    assert len(model.batches) > 3
    assert any(sleeping[16:])


class SecondThoughts(Agent):
    async def play(self, env, attempt, models):
        chat = [say("user", attempt.problem.text)]
        first = await models[POLICY].reply(chat)
        chat += [first.message, say("user", "Sure?")]
        second = await models[POLICY].reply(chat, choices=["Yes", "No"])
        return [attempt.episode([first.turn(), second.turn(reward=float(second.text == "Yes"))])]


def test_a_users_agent_gets_seeds_places_and_exact_ids_without_asking(model):
    def played(problems):
        models = {POLICY: model.chat_model(1.0, 6)}
        return asyncio.run(play_batch(SecondThoughts(), SOKOBAN, problems, models, 3, 0, 7))

    began = time.monotonic()
    episodes, metrics = played(PROBLEMS[:2])
    assert 0 < sum(episode.seconds for episode in episodes) <= time.monotonic() - began
    assert [(e.group, e.index, e.policy_version) for e in episodes] == [
        (group, index, 7) for group in range(2) for index in range(3)
    ]
    assert metrics["tokens/rollout_distinct"] > 0
    assert len({episode.turns[0].completion.ids for episode in episodes}) == 6
    for episode in episodes:
        first, second = episode.turns
        sampled = first.prompt_ids + first.completion.ids
        assert second.prompt_ids[: len(sampled)] == sampled
        assert [message["role"] for message in episode.messages] == ["user", "assistant"] * 2
        assert episode.success == (episode.messages[-1]["content"] == "Yes")
    assert [e.messages for e in played(PROBLEMS[1:2])[0]] == [e.messages for e in episodes[3:]]


class DownForSomeGroups(ChatModel):
    def __init__(self, groups):
        super().__init__()
        self._groups = groups

    async def generate(self, *_):
        if self.group < self._groups:
            raise EndpointError("down")
        return Reply(say("assistant", "Yes"))


def test_a_failed_attempt_has_no_outcome():
    models = {POLICY: DownForSomeGroups(2)}
    episodes = asyncio.run(play_batch(SecondThoughts(), SOKOBAN, PROBLEMS, models, 1, 0))[0]
    assert [(e.has_outcome, e.end_reason, e.error and e.error[:5]) for e in episodes] == [
        *[(False, "endpoint_error", "down\n")] * 2,
        *[(True, "done", None)] * 2,
    ]
    check_failures(episodes, 0.5)
    with pytest.raises(RollforgeError, match=r"2 of 4 episodes failed, .* 0.4. The first: down"):
        check_failures(episodes, 0.4)


def test_the_collector_takes_any_agent_from_a_model_or_an_endpoint(model, endpoint, tmp_path):
    settings, agent = CollectSettings(source="model", tasks=3, attempts=2, batch=4), GameAgent()
    collector = Collector(SOKOBAN, SecondThoughts(), settings, 0, tmp_path / "own")
    asyncio.run(collector.run(lambda: model.chat_model(1.0, 4)))
    assert (len(collector.logs()), model.batches) == (6, [4, 4, 2, 2])
    assert Collector(SOKOBAN, SecondThoughts(), settings, 0, tmp_path / "own").left == []

    settings = CollectSettings(source="endpoint", tasks=1, endpoint=endpoint.settings())
    endpoint.answer = lambda request: request["structured_outputs"]["choice"][0]
    collector = Collector(SOKOBAN, agent, settings, 0, tmp_path / "game")
    asyncio.run(collector.run())
    assert [log.messages[-1]["content"] for log in collector.logs()] == ["Up"] * 4
    endpoint.answer = lambda _: "Sideways"
    with pytest.raises(RollforgeError, match="'Sideways' is none of the choices"):
        asyncio.run(Collector(SOKOBAN, agent, settings, 0, tmp_path / "bad").run())


ENVS = {"game": SOKOBAN, "tools": ShopEnv(), "weave": WeaveEnv(), "team": GlossaryTeam()}


@pytest.mark.parametrize("name", ENVS)
def test_each_agent_is_its_envs_default_and_refuses_the_other_envs(name):
    section = yaml.safe_load(Path(f"conf/agent/{name}.yaml").read_text())
    assert section["_target_"] == ENVS[name].default_agent
    build(section).check(ENVS[name])
    for other in set(ENVS) - {name}:
        with pytest.raises(ValueError, match="is not one"):
            build(section).check(ENVS[other])


def test_weave_is_not_ready_without_bubblewrap(monkeypatch):
    monkeypatch.setenv("PATH", "")
    WeaveEnv(sandbox="none").check_ready()
    with pytest.raises(RollforgeError, match="bwrap is not on the PATH"):
        WeaveEnv().check_ready()


def test_playing_a_batch_imports_no_concrete_agent():
    code = "import sys, components.agents.play; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    agents = {name.rpartition(".")[2] for name in modules if "components.agents." in name}
    assert agents == {"faults", "play"}
