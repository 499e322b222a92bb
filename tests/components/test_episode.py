import random
from pathlib import Path

import pytest

from components.io.episodes import read_episodes, write_episodes
from components.types import Completion, Episode, Mask, Turn
from tests.logs import chat


@pytest.mark.parametrize("version", [1, 2])
def test_episodes_of_earlier_formats_still_open(version):
    completion = Completion((3, 4), (-0.5, 0.0), "stop", ((3, 5), (4,)))
    turn = Turn(tuple(chat("Board", "Up")["messages"]), (1, 2), completion, -0.1, "s")
    assert read_episodes(
        Path(__file__).parent.parent / "stored" / f"episodes-{version}.parquet"
    ) == [Episode("p", 0, 1, (turn,), False, "turn_limit", scores={"reward": None})]


def test_a_mask_that_every_position_shares_is_stored_and_read_once(tmp_path):
    mask = Mask(random.Random(0).randbytes(19_000))  # For a vocabulary of 152,000 tokens.
    allowed = ((4,), None, (3, 5), *[mask] * 397)
    turn = Turn((), (1, 2), Completion((3,) * 400, (-0.5,) * 400, "length", allowed), 1.0)
    episodes = [Episode("p", 0, index, (turn,), True, "done") for index in range(64)]
    write_episodes(episodes, path := tmp_path / "episodes.parquet")
    assert (found := read_episodes(path)) == episodes
    assert len({id(own) for e in found for own in e.turns[0].completion.allowed[3:]}) == 1
    assert path.stat().st_size < 100_000  # A mask for each position would take 480 MB.
