"""A team small enough for a CPU: it drafts, checks and revises the translation of one term."""

import json
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import Field

from components.agents.team.workflow import Member, Rewards, Workflow
from components.common.messages import prompt_id
from components.judges import JudgeContext
from components.types import ChatModel, Problem, Query, Reply

_TERMS = (
    "ship lamp door key river stone cloud horse bread table window garden letter bridge island "
    "forest candle mirror ladder market"
)
_RENDERINGS = "mar sol bel tor lum van kor sil pel dom nor gal fen rad mol vin sar tel bor lan"
_FINE = "OK"


@dataclass(frozen=True)
class Work:
    right: str
    draft: str
    shown: str  # The draft as the checker saw it, which may have been swapped for a wrong one.
    verdict: str
    final: str


class _AlwaysFine(ChatModel):
    """As the checker it passes every draft, and as the writer it guesses."""

    async def generate(self, query: Query) -> Reply:
        assert query.choices
        text = _FINE if _FINE in query.choices else random.Random(query.seed).choice(query.choices)
        return Reply({"role": "assistant", "content": text})


class GlossaryTeam(Workflow):
    """Each problem has a glossary of its own, so nothing can be learned by heart."""

    entries: int = Field(4, ge=2, le=20)  # How many terms each glossary has.
    # This share of drafts is swapped for a wrong one before the checker sees it. Otherwise a
    # trained writer would leave the checker no errors to find.
    slip_share: float = Field(0.4, ge=0, le=1)

    def roles(self) -> tuple[str, ...]:
        return "writer", "checker"

    def trivial_policies(self) -> dict[str, ChatModel]:
        return {"always_ok": _AlwaysFine()}

    def draw(self, rng: random.Random) -> Problem:
        terms, renderings = (rng.sample(w.split(), self.entries) for w in (_TERMS, _RENDERINGS))
        glossary, term = dict(zip(terms, renderings, strict=True)), rng.choice(terms)
        return Problem(
            prompt_id(f"{sorted(glossary.items())} {term}"), json.dumps([glossary, term])
        )

    async def play(self, problem: Problem, team: Mapping[str, Member], rng: random.Random) -> Work:
        glossary, term = json.loads(problem.text)
        right, options = glossary[term], list(glossary.values())
        listed = "Glossary: " + ", ".join(f"{a} = {b}" for a, b in glossary.items())
        chat = [{"role": "user", "content": f"{listed}.\nTranslate {term}:"}]
        draft = shown = await team["writer"].say(chat, options)

        # The swap is seeded by the problem, so rewards within a group depend only on the models.
        if (accident := random.Random(problem.id)).random() < self.slip_share:
            shown = accident.choice([option for option in options if option != right])
        # The question ends on the term, as the writer's does. Otherwise a small model is slow to
        # learn to look it up.
        question = f"{listed}.\nDraft: {shown}\nSay {_FINE}, or translate {term}:"
        verdicts = [_FINE, *(option for option in options if option != shown)]
        verdict = await team["checker"].say([{"role": "user", "content": question}], verdicts)

        review = f"Reviewer: {verdict}\nFinal:"
        chat += [{"role": "assistant", "content": shown}, {"role": "user", "content": review}]
        return Work(right, draft, shown, verdict, await team["writer"].say(chat, options))

    def rewards(self, results: Sequence[Work], context: JudgeContext) -> list[Rewards]:
        return [
            {
                "writer": ((work.draft == work.right) + (work.final == work.right)) / 2,
                "checker": float(
                    work.verdict == (_FINE if work.shown == work.right else work.right)
                ),
            }
            for work in results
        ]
