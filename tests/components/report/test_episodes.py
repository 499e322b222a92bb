"""Which episodes the report holds, and how it finds their last state."""

import json
from dataclasses import replace

import pytest

from components.envs.gym import FrozenLakeEnv
from components.envs.sokoban import SokobanEnv
from components.io.episodes import write_episodes
from components.io.store import Store
from components.report.episodes import scored_set, shown_episode
from components.report.games import last_state
from components.types import Episode, Problem, Turn
from tasks.runtime.report_episodes import StoredEpisodes
from tests.components.report.games import ENV, PUSH_LEFT, PUSH_RIGHT, played
from tests.components.report.summaries import solved, summary


def said(text, group=0, success=True, reward=0.0, turns=1, **fields):
    turn = Turn.without_ids([{"role": "assistant", "content": text}], reward)
    return Episode(f"p{group}", group, 0, (turn,) * turns, success, "done", **fields)


@pytest.mark.parametrize("problem", [PUSH_RIGHT, None])
def test_the_last_state_follows_the_last_move_even_if_the_problem_was_not_stored(problem):
    (episode,) = played("Right", [PUSH_RIGHT])
    assert last_state(ENV, episode, problem).state == "#######\n#__P√_#\n#######"


def test_a_lake_is_played_again_from_its_id():
    env, text = FrozenLakeEnv(size=3), "SFH/FFF/FFG"
    (episode,) = played("Right", [Problem(text, text)], env)
    assert last_state(env, episode).state == "__P\n___\n__G"


def test_no_last_state_is_made_up_for_a_game_that_now_goes_differently():
    (episode,) = played("Right", [PUSH_RIGHT])
    assert last_state(ENV, episode, PUSH_LEFT) is None
    assert last_state(ENV, replace(episode, success=False), PUSH_RIGHT) is None


def test_a_users_game_is_not_played_again_unless_it_says_that_it_never_waits():
    started = []

    class Own(SokobanEnv):
        def start(self, problem):
            started.append(problem)
            return super().start(problem)

    class Quick(Own):
        def may_wait(self):
            return False

    (episode,) = played("Right", [PUSH_RIGHT])
    assert (last_state(Own(observation="grid"), episode, PUSH_RIGHT), started) == (None, [])
    assert last_state(Quick(observation="grid"), episode, PUSH_RIGHT)


def test_a_rare_kind_is_shown_and_every_problem_is_counted():
    before = [said("old", n, success=n == 499) for n in range(500)]
    after = [said("new", n, success=n < 400) for n in range(500)]
    found = scored_set("bank", after, before, False, shown_episode)
    assert found.kinds == {"fixed": 400, "broken": 1, "still failing": 99, "still solved": 0}
    assert found.items[-1].title == "problem 500: broken"
    assert len(found.items) == 12 + 8 + 1


def test_problems_are_sorted_by_reward_where_success_tells_none_apart():
    before = [said("old", n, reward=0.5) for n in range(4)]
    after = [said("new", n, reward=reward) for n, reward in enumerate([0.9, 0.7, 0.5, 0.1])]
    found = scored_set("bank", after, before, True, shown_episode)
    assert found.kinds == {"better": 2, "worse": 1, "same reward": 1}


def test_a_huge_episode_is_shown_to_its_end_in_little_space():
    shown = shown_episode(said("start" + "x" * 100_000 + "end", turns=500))
    assert shown["turns"][-1]["number"] == 500
    text = shown["turns"][-1]["messages"][0]["text"]
    assert text.startswith("start") and text.endswith("end")
    assert len(json.dumps(shown)) < 60_000


def test_the_untrained_side_is_the_bases_even_if_other_models_scored_the_same(tmp_path):
    store, artifacts = Store(tmp_path), []

    def put(kind, name, *parents):
        def write(folder):
            write_episodes([said(name)], folder / ("episodes.parquet" if parents else "file"))

        artifacts.append(store.put(kind, parents, write, {"score": solved(1, 1)}))
        return artifacts[-1]

    bank, other_bank, base = put("bank", "proxy"), put("bank", "other"), put("base", "base")
    export, earlier = put("model", "export"), put("model", "earlier")
    put("scores", "by the base", base, bank)
    put("scores", "on another bank", base, other_bank)
    put("scores", "by an earlier phase", earlier, bank)
    trained = put("scores", "by the export", export, bank)
    own = summary(
        {"trained": solved(1, 1), "base": solved(1, 1)},
        model_path=str(store.path(export)),
        outcomes={"held_out": trained.digest},
    )
    (found,) = StoredEpisodes(store, {}, own, artifacts).scored()
    texts = {s["label"]: s["turns"][0]["messages"][0]["text"] for s in found.items[0].sides}
    assert texts == {"Untrained": "by the base", "Trained": "by the export"}
