"""Scores how an agent worked. Padding can game it, so use it only together with an outcome."""

from statistics import fmean
from typing import Annotated

from pydantic import Field, NonNegativeInt

from components.common.messages import answer_of, replies_in, thought_of
from components.types import Episode, Group, Judge, Scores

Points = Annotated[float, Field(ge=-1, le=1)]


class ProcessJudge(Judge):
    """Averages one term each for tool calls, reasoning, the number of steps and the answer."""

    # A step with more characters than this counts as reasoned.
    reasoning_characters: NonNegativeInt = 20
    reasoned: Points = 0.5  # The reasoning term, if every step before the answer is reasoned.
    unreasoned: Points = -0.3  # The reasoning term otherwise.
    few_steps: NonNegativeInt = 5  # Up to this many steps are few.
    few: Points = 0.5  # The steps term for few steps.
    some_steps: NonNegativeInt = 10  # Up to this many steps are some.
    some: Points = 0.2  # The steps term for some steps.
    many: Points = -0.3  # The steps term for more than that.
    answer_characters: NonNegativeInt = 100  # An answer of at least this length is full.
    full_answer: Points = 0.3  # The answer term for a full answer.
    short_answer: Points = -0.5  # The answer term otherwise.

    def score(self, group: Group) -> list[Scores]:
        return [{"reward": self._score(episode)} for episode in group]

    def compares(self) -> bool:
        return False

    def span(self) -> float:
        """Returns the largest possible difference between two episodes' scores."""
        terms = [
            (self.reasoned, self.unreasoned),
            (self.few, self.some, self.many),
            (self.full_answer, self.short_answer),
        ]
        best, worst = [max(term) for term in terms], [min(term) for term in terms]
        return fmean([1.0, *best]) - fmean([-1.0, *worst])

    def _score(self, episode: Episode) -> float:
        messages = episode.messages
        steps, answer = replies_in(messages), answer_of(messages)
        # Giving the answer needs no reasoning of its own, unless it is the only step.
        working = steps[:-1] if answer is not None and len(steps) > 1 else steps
        thoughts = [len(thought_of(step)) for step in working]
        reasoned = min(thoughts, default=0) > self.reasoning_characters
        length = self.some if len(steps) <= self.some_steps else self.many
        terms = [
            self.reasoned if reasoned else self.unreasoned,
            self.few if len(steps) <= self.few_steps else length,
            self.full_answer if len(answer or "") >= self.answer_characters else self.short_answer,
        ]
        # Tool calls count only if the log has `is_error`. A result's text is no evidence.
        if worked := [not m["is_error"] for m in messages if "is_error" in m]:
            terms.append(2 * fmean(worked) - 1)
        return fmean(terms)
