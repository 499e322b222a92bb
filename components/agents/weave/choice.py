"""Chooses a block by rejection sampling, or by a tree search over partial blocks."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from components.common.messages import Message
from components.common.together import together
from components.envs.weave.settings import BlockSettings, Search
from components.logs.trace_chat import asking, framed, quoted
from components.sampling.yes_no import probability
from components.types import ChatModel, Draft

_KEPT = 3  # A block keeps this many rejected candidates, for DPO.


@dataclass(frozen=True)
class Candidate:
    draft: Draft
    body: str
    fault: str | None
    # Maps a question to its log-odds of "yes".
    odds: dict[str, float] = field(default_factory=dict)

    @property
    def score(self) -> float:
        return fmean(self.odds.values() or [0.0])


@dataclass
class Chooser:
    """Generates and rates the candidates for one block."""

    model: ChatModel
    context: list[Message]
    check: Callable[[Draft], tuple[str, str | None]]
    block: BlockSettings
    search: Search
    rng: random.Random
    openings: Sequence[str] = ()  # These prefill the reply if no candidate passes the linters.
    _found: dict[str, Candidate] = field(default_factory=dict)

    async def choose(self) -> tuple[Candidate, tuple[str, ...]]:
        """Returns the chosen candidate and some worse texts, or the first if all have faults."""
        await (self._search_tree() if self.search.method == "tree" else self._sample())
        if all(candidate.fault for candidate in self._found.values()):
            await self._open()
        found = list(self._found.values())
        if not (sound := [candidate for candidate in found if not candidate.fault]):
            return found[0], ()
        chosen = pick(sound, self.search, self.rng)
        lower = sorted((c for c in sound if c.score < chosen.score), key=lambda c: c.score)
        faulty = [c.draft.text for c in found if c.fault and c.draft.text.strip()]
        return chosen, (*faulty, *(candidate.body for candidate in lower))[:_KEPT]

    async def _sample(self) -> None:
        for _ in range(self.search.budget):
            await self._add(await self._write(Draft(), self.block.max_tokens))
            if self._satisfied():
                return

    async def _search_tree(self) -> None:
        """Repeatedly samples a partial block by its score, and extends it in several ways.

        The end of the budget goes on finishing a block, so that there is always a whole candidate.
        """
        longest, step = self.block.max_tokens, self.search.step_tokens
        left, partial = self.search.budget * longest, [Candidate(Draft(), "", None)]
        while partial and left > 0 and not self._satisfied():
            # Longer drafts get a bonus. Without it, the search might never finish a block.
            node = pick(partial, self.search, self.rng, lambda c: len(c.draft.ids) / step)
            room = longest - len(node.draft.ids)
            tokens = min(step, room) if left >= room + step else room
            if tokens > left and self._found:
                return
            partial.remove(node)
            left -= tokens
            drafts = list(dict.fromkeys(await self._write(node.draft, tokens)))
            whole = [draft for draft in drafts if draft.finished or tokens == room]
            await self._add(whole)
            partial += await together(self._rated(d, d.text) for d in drafts if d not in whole)

    async def _open(self) -> None:
        starts = [start for text in self.openings if (start := self.model.prefill(text))]
        starts = [start for start in starts if len(start.ids) < self.block.max_tokens]
        drawn = self.rng.choices(starts, k=self.search.opened) if starts else []
        jobs = [(self.rng.getrandbits(63), self.block.max_tokens - len(s.ids), s) for s in drawn]
        await self._add(await together(self.model.extend(self.context, *job) for job in jobs))

    def _satisfied(self) -> bool:
        return any(
            not c.fault and (not c.odds or probability(c.score) >= self.search.good_enough)
            for c in self._found.values()
        )

    async def _write(self, start: Draft, tokens: int) -> list[Draft]:
        seeds = [self.rng.getrandbits(63) for _ in range(self.block.candidates)]
        return await together(self.model.extend(self.context, s, tokens, start) for s in seeds)

    async def _add(self, drafts: list[Draft]) -> None:
        new: dict[str, Draft] = {}
        for draft in drafts:
            body, fault = self.check(draft)
            if fault:
                self._found.setdefault(f"{fault}: {body}", Candidate(draft, body, fault))
            elif body not in self._found:
                new.setdefault(body, draft)
        rated = await together(self._rated(draft, body) for body, draft in new.items())
        self._found |= {candidate.body: candidate for candidate in rated}

    async def _rated(self, draft: Draft, body: str) -> Candidate:
        said = [*self.context, {"role": "assistant", "content": quoted(body)}]
        questions = self.block.questions
        odds = await together(self.model.log_odds([*said, framed(asking(q))]) for q in questions)
        known = {q: value for q, value in zip(questions, odds, strict=True) if value is not None}
        return Candidate(draft, body, None, known)


def pick(
    candidates: Sequence[Candidate],
    search: Search,
    rng: random.Random,
    bonus: Callable[[Candidate], float] = lambda _: 0.0,
) -> Candidate:
    """Samples among the best, since always taking the top score exploits the evaluator's errors."""
    shuffled = rng.sample(candidates, len(candidates))
    ranked = sorted(((c.score + bonus(c), c) for c in shuffled), key=lambda pair: -pair[0])
    if search.pick == "quantile":
        return rng.choice(ranked[: math.ceil(search.quantile * len(ranked))])[1]
    weights = [math.exp((score - ranked[0][0]) / search.temperature) for score, _ in ranked]
    return rng.choices(ranked, weights)[0][1]
