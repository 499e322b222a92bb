"""How episodes open. A held-out problem that opens as a training one did may not be new."""

from collections.abc import Iterable

from components.common.seeds import derive_seed
from components.types import Episode


def openings_of(episodes: Iterable[Episode]) -> list[str]:
    """Returns a short digest of each problem's first prompt."""
    firsts = {episode.problem: episode.turns[0].prompt_ids for episode in episodes}
    return [f"{derive_seed(prompt):016x}"[-12:] for prompt in firsts.values() if prompt]
