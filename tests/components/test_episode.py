from pathlib import Path

from components.io.episodes import read_episodes
from components.types import Completion, Episode, Turn
from tests.logs import chat


def test_episodes_of_format_1_still_open():
    completion = Completion((3, 4), (-0.5, 0.0), "stop", ((3, 5), (4,)))
    turn = Turn(tuple(chat("Board", "Up")["messages"]), (1, 2), completion, -0.1, "s")
    assert read_episodes(Path(__file__).parent.parent / "stored" / "episodes-1.parquet") == [
        Episode("p", 0, 1, (turn,), False, "turn_limit", scores={"reward": None})
    ]
