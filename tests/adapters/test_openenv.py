import os
import random
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from components.common.errors import RollforgeError
from components.envs.openenv import OpenEnv
from components.types import Problem
from tests.adapters.support import closed_port, play, serving, shown

PYTHON = Path(os.environ.get("ROLLFORGE_TEST_OPENENV", f"{sys.prefix}/openenv/bin/python"))
PROBLEMS = [Problem(str(seed), str(seed)) for seed in range(5)]


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    if not PYTHON.exists():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("the OpenEnv server is missing; install it with: make .venv/openenv")
    command = [PYTHON, Path(__file__).with_name("openenv_server.py")]
    with serving(command, tmp_path_factory.mktemp("openenv")) as found:
        yield found


def test_episodes_share_no_state_and_never_outnumber_the_servers_sessions(url):
    env = OpenEnv(url=f"{url}/add/", sessions=4, options={"most": 6})
    episodes = play(env, PROBLEMS, lambda _: "1", episodes=3)
    goals = [random.Random(seed).randint(2, 6) for seed in range(5) for _ in range(3)]
    expected = [[f"total: {total}\ngoal: {goal}" for total in range(goal)] for goal in goals]
    assert [shown(episode) for episode in episodes] == expected
    assert {(episode.env_return, episode.success) for episode in episodes} == {(1, True)}
    assert env.warnings() == []


def test_a_full_server_names_the_setting_to_lower(url):
    env = OpenEnv(url=f"{url}/multiply", sessions=2)
    with closing(env.start(PROBLEMS[0])):
        (episode,) = play(env, PROBLEMS[:1], lambda _: "{}")
    assert episode.is_set_aside
    assert "all 1 of the server's sessions are in use; lower env.sessions=2" in episode.error


def test_an_action_of_several_fields_is_json_and_a_bad_one_is_penalised(url):
    env = OpenEnv(url=f"{url}/multiply", observation=["goal"], options={"most": 2})
    replies = iter(["two", '{"first": 2}', 'So: ```json\n{"first": 2, "second": 1}\n```'])
    (episode,) = play(env, PROBLEMS[:1], lambda _: next(replies))
    assert [(t.reward, t.valid) for t in episode.turns] == [(-0.1, False), (-0.1, False), (1, True)]
    assert shown(episode) == ["2"] * 3
    assert '"second"' in episode.messages[0]["content"]


def test_an_error_in_the_servers_step_sets_the_episode_aside(url):
    (episode,) = play(OpenEnv(url=f"{url}/add"), PROBLEMS[:1], lambda _: "-1")
    assert episode.is_set_aside
    assert "the server's step failed: the sum cannot fall" in episode.error


def test_a_session_outlasts_a_model_that_is_slower_than_the_servers_pings(url):
    (episode,) = play(OpenEnv(url=f"{url}/add"), PROBLEMS[:1], lambda _: time.sleep(1.5) or "99")
    assert (episode.end_reason, episode.env_return, episode.success) == ("done", 0, False)


def test_a_server_that_ignores_the_seed_gets_a_warning(url):
    env = OpenEnv(url=f"{url}/add", sessions=2, options={"seeded": False, "most": 10**9})
    assert "opens differently for one seed" in env.warnings()[0]


def test_a_wrong_url_or_field_is_named_before_any_episode(url):
    with pytest.raises(RollforgeError, match=r"no field is goals; did you mean goal\?"):
        OpenEnv(url=f"{url}/add", observation=["goals"]).check_ready()
    with pytest.raises(RollforgeError, match=r"no OpenEnv server answers there.*status 404"):
        OpenEnv(url=url).check_ready()
    with closed_port() as port, pytest.raises(RollforgeError, match=f"env.url=.*{port}.*refused"):
        OpenEnv(url=f"http://127.0.0.1:{port}").check_ready()
