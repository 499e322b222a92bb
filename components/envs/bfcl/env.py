"""Trains on non-live items and on our own, and holds out live simple and live irrelevance."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import ClassVar, Literal

from components.common.messages import folded
from components.envs.base import GoldPathEnv
from components.envs.bfcl.item import Item
from components.envs.bfcl.library import CHECKER, LIVE, Library
from components.envs.bfcl.training import WRITTEN, train_and_proxy
from components.envs.listing import Split
from components.types import ChatModel, Problem, Query, Reply

_SAME_REQUEST = 0.8  # The share of their words that two requests have in common.


class BfclEnv(GoldPathEnv):
    default_agent: ClassVar[str] = "components.agents.bfcl.BfclAgent"

    max_turns: Literal[1] = 1

    def instructions(self) -> str:
        return ""

    def calls_tools(self) -> bool:
        return True

    def may_wait(self) -> bool:
        return False

    def check_ready(self) -> None:
        """Tries the checker too, since an hour may pass before a run has need of it."""
        item = next(item for item in _splits(Library.find())["proxy"] if item.answer)
        Library.find().accepts([(item, [])])

    def problems_of(self, split: Split) -> Sequence[Problem]:
        return [item.problem() for item in _splits(Library.find())[split]]

    def gold_path(self, problem: Problem) -> Sequence[str]:
        gold = Item.of(problem).gold
        return [gold] if gold else []

    def category_of(self, problem_id: str) -> str:
        return problem_id.rpartition("_")[0]

    def trivial_policies(self) -> dict[str, ChatModel]:
        return {"never_calls": NeverCalls()}

    def files(self) -> list[Path]:
        return [WRITTEN, CHECKER, *Library.find().files()]


class NeverCalls(ChatModel):
    async def generate(self, query: Query) -> Reply:
        return Reply({"role": "assistant", "content": "I can't."})


@lru_cache(maxsize=1)
def _splits(library: Library) -> dict[Split, list[Item]]:
    """An item that resembles one of a later split is left out of the earlier."""
    train, proxy = train_and_proxy(library)
    live = [item for category in LIVE for item in library.items(category)]
    train, proxy = (_with_other_functions(items, live) for items in (train, proxy))
    proxy = _unasked(proxy, live)
    return {"train": _unasked(train, proxy + live), "proxy": proxy, "held_out": live}


def _with_other_functions(items: Sequence[Item], others: Sequence[Item]) -> list[Item]:
    names = {function["name"] for item in others for function in item.functions}
    return [item for item in items if names.isdisjoint(f["name"] for f in item.functions)]


def _unasked(items: Sequence[Item], others: Sequence[Item]) -> list[Item]:
    asked = {_words(item) for item in others}

    def is_new(own: frozenset[str]) -> bool:
        overlaps = ((len(own & words), len(own) + len(words)) for words in asked)
        return all(shared < _SAME_REQUEST * (both - shared) for shared, both in overlaps)

    return [item for item in items if is_new(_words(item))]


def _words(item: Item) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", folded(item.request)))
