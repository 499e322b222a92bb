"""Divides a fixed list of problems into train, proxy (validation) and held-out problems."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, Literal

from components.common.errors import RollforgeError
from components.common.seeds import derive_seed
from components.types import Problem

Split = Literal["train", "proxy", "held_out"]

SPLITS: tuple[Split, ...] = ("held_out", "proxy", "train")  # A problem in two stays in the first.
# Changing the salt would move problems that earlier runs trained on into the held-out bank.
SALT = "rollforge-splits-1"
# This many draws in a row without a new problem mean that none are left.
MAX_MISSES = 5_000


def split_of(problem: Problem) -> Split:
    """Assigns 70% of problems to train, 10% to proxy and 20% to held-out, by a hash of the id."""
    bucket = derive_seed(SALT, problem.id) % 10
    return "train" if bucket < 7 else "proxy" if bucket == 7 else "held_out"


class Listing:
    """The problems of each split. None is in two, and `overlap` counts those that were."""

    def __init__(self, given: Mapping[Split, Sequence[Problem]]) -> None:
        self.problems: dict[Split, list[Problem]] = {}
        self.overlap: dict[str, int] = {}
        self._epoch: tuple[tuple[int, int] | None, list[Problem]] = None, []
        taken: dict[str, Split] = {}
        for split in SPLITS:
            own = {problem.id: problem for problem in given[split]}
            for other in SPLITS:
                if shared := sum(taken.get(key) == other for key in own):
                    self.overlap[f"{split}/{other}"] = shared
            self.problems[split] = [own[key] for key in sorted(own) if key not in taken]
            taken = dict.fromkeys(own, split) | taken

    def keep_for_training(self, kept: list[Problem], overlapped: Split) -> None:
        """Counts the other training problems as ones that were also in `overlapped`."""
        if dropped := len(self.problems["train"]) - len(kept):
            key = f"train/{overlapped}"
            self.problems["train"], self.overlap[key] = kept, self.overlap.get(key, 0) + dropped

    def counts(self) -> dict[str, Any]:
        return {split: len(own) for split, own in self.problems.items()} | {"overlap": self.overlap}

    def warnings(self) -> list[str]:
        pairs = ((pair.split("/"), count) for pair, count in self.overlap.items())
        return [
            f"{count} {dropped} problems are also {kept} problems, and are left out of {dropped}"
            for (dropped, kept), count in pairs
        ]

    def from_step(self, step: int, count: int, seed: int) -> Iterator[Problem]:
        """Yields every training problem once, starting with the `count` that are due at `step`.

        Each epoch has one order, so all problems are played before any is played again.
        """
        problems = self.problems["train"]
        epoch, place = divmod(max(step - 1, 0), -(-len(problems) // count) or 1)
        if self._epoch[0] != (seed, epoch):
            rng = random.Random(derive_seed("problems", seed, epoch))
            self._epoch = (seed, epoch), rng.sample(problems, len(problems))
        order, start = self._epoch[1], place * count
        return (order[at] for at in chain(range(start, len(order)), range(start)))


def list_problems(env: Any) -> Listing | None:
    """Returns None if the env lists no problems."""
    own = {split: found for split in SPLITS if (found := env.problems_of(split)) is not None}
    rest = own.pop("train") if "train" in own else env.all_problems()
    if rest is None:
        if own:
            raise RollforgeError(f"env: problems_of lists {min(own)}, so it must list train too")
        return None
    drawn = _drawn(env, len(rest)) if env.own_splits and not own else None
    return drawn or divided(rest, own)


def divided(
    rest: Sequence[Problem],
    own: Mapping[Split, Sequence[Problem]],
    by: Callable[[Problem], Split] = split_of,
) -> Listing:
    """A split that is not in `own` takes its share of the `rest`. All else is trained on."""
    given: dict[Split, list[Problem]] = {split: list(own.get(split, ())) for split in SPLITS}
    for problem in rest:
        split = by(problem)
        given["train" if split in own else split].append(problem)
    return Listing(given)


def _drawn(env: Any, most: int) -> Listing | None:
    """The splits that `draw_from` makes of a list. None if it leaves nothing to train on."""
    given = {}
    for split in SPLITS:
        rng, misses = random.Random(derive_seed(SALT, split)), 0
        found: dict[str, Problem] = {}
        while misses < MAX_MISSES and len(found) < most:
            problem = env.draw_from(split, rng)
            misses = misses + 1 if problem.id in found else 0
            found[problem.id] = problem
        given[split] = list(found.values())
    return listing if (listing := Listing(given)).problems["train"] else None
