"""A team that translates papers into Chinese: one model writes, and another lists term errors."""

import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import Field

from components.agents.team.workflow import Member, Rewards, Workflow
from components.common.errors import RollforgeError
from components.common.messages import prompt_id
from components.io.bad_records import Unreadable
from components.io.json_stream import parse_json
from components.io.text_files import read_text
from components.judges import JudgeContext, RubricJudge
from components.judges.base import verdicts
from components.logs.inputs import find_files
from components.logs.trajectory import Trajectory
from components.sampling.endpoint import EndpointSettings
from components.types import Problem

_OWN_PASSAGES = Path(__file__).parents[3] / "data" / "passages.txt"
_MAX_FILE_BYTES = 50_000_000
_FIELDS = ("original", "wrong", "why", "fix")

_DRAFT = """Translate this passage of a research paper into Chinese. Write 本文 or 本研究 for the \
authors, never 我们. Reply with the translation alone.

{source}"""
_DETECT = """List the errors of terminology in this translation. Reply with a JSON array alone. \
Each error is an object with the keys "original", "wrong", "why" and "fix". With none, reply [].

English:
{source}

Chinese:
{draft}"""
_REVISE = """A reviewer has listed these errors:
{errors}

Fix those that are real. Reply with the final translation alone."""

_TRANSLATION = """The reply should be a Chinese translation of the passage, fit for a journal. \
It avoids the first person (本文 or 本研究, not 我们), handles abbreviations sensibly, has \
natural word order and clear subjects, and uses the right terms. Give 2 if all of that holds, \
1 for small faults, and 0 for a serious one or for anything that is not a translation."""
_DETECTION = """The reply should list the errors of terminology in the translation. It finds \
every important one, its fixes are right, and it raises no false alarm. Give 2 if all of that \
holds, 1 for small faults, and 0 for a serious one. An empty list is right if there is no error."""


@dataclass(frozen=True)
class Work:
    source: str
    draft: str
    errors: str
    final: str


class TranslationTeam(Workflow):
    endpoint: EndpointSettings  # Both rubric judges use this endpoint.
    # `.txt` or `.md` files of passages, parted by blank lines. None takes twenty made-up passages.
    input: str | tuple[str, ...] | None = Field(None, min_length=1)
    # The run stops if more than this share of a judge's verdicts fail.
    max_failure_share: float = Field(0.2, ge=0, le=1)

    def roles(self) -> tuple[str, ...]:
        return "writer", "checker"

    def files(self) -> list[Path]:
        if self.input is None:
            return [_OWN_PASSAGES]
        return find_files(self.input, suffixes=(".txt", ".md"))

    def all_problems(self) -> list[Problem]:
        return self._passages

    def draw(self, rng: random.Random) -> Problem:
        return rng.choice(self._passages)

    async def play(self, problem: Problem, team: Mapping[str, Member], rng: random.Random) -> Work:
        source = problem.text
        chat = [{"role": "user", "content": _DRAFT.format(source=source)}]
        draft = await team["writer"].say(chat)
        question = {"role": "user", "content": _DETECT.format(source=source, draft=draft)}
        errors = await team["checker"].say([question])
        chat.append({"role": "assistant", "content": draft})
        chat.append({"role": "user", "content": _REVISE.format(errors=errors)})
        return Work(source, draft, errors, await team["writer"].say(chat))

    def rewards(self, results: Sequence[Work], context: JudgeContext) -> list[Rewards]:
        """An error list that is not JSON of the requested shape earns 0, and is not judged."""
        finals = [(_DRAFT.format(source=w.source), w.final) for w in results]
        listed = [w for w in results if is_error_list(w.errors)]
        lists = [(_DETECT.format(source=w.source, draft=w.draft), w.errors) for w in listed]
        quality = self._grades(_TRANSLATION, finals, context)
        detection = dict(zip(listed, self._grades(_DETECTION, lists, context), strict=True))
        context.check(self.max_failure_share)
        return [
            {"writer": grade, "checker": detection.get(work, 0.0)}
            for work, grade in zip(results, quality, strict=True)
        ]

    def _grades(
        self, criteria: str, work: list[tuple[str, str]], context: JudgeContext
    ) -> list[float | None]:
        """Grades each (prompt, reply) as 0, 1 or 2, and scales the grades to [0, 1]."""
        judge = RubricJudge(criteria=criteria, endpoint=self.endpoint, scale=(0, 2))
        chats = (
            [{"role": "user", "content": a}, {"role": "assistant", "content": b}] for a, b in work
        )
        found = verdicts(judge, [[Trajectory(chat).episode()] for chat in chats], context)
        return [None if (r := scores["reward"]) is None else (r + 1) / 2 for scores, _ in found]

    @cached_property
    def _passages(self) -> list[Problem]:
        """Splits the input files into passages at blank lines."""
        texts = (read_text(path, _MAX_FILE_BYTES) for path in self.files())
        blocks = (
            block for text in texts for block in re.split(r"\n\s*\n", "\n".join(text.splitlines()))
        )
        passages = [" ".join(block.split()) for block in blocks if block.strip()]
        if not passages:
            raise RollforgeError(f"input={self.input}: there is no text")
        return [Problem(prompt_id(passage), passage) for passage in passages]


def is_error_list(reply: str) -> bool:
    """Whether the reply is a JSON list of errors. A code fence around it is allowed."""
    try:
        errors = parse_json(reply.strip().removeprefix("```json").strip("`"))
    except Unreadable:
        return False
    return isinstance(errors, list) and all(
        isinstance(error, dict) and all(isinstance(error.get(key), str) for key in _FIELDS)
        for error in errors
    )
