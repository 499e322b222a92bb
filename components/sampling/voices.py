"""One model, for writing text and for yes/no questions: behind a sampler, or at an endpoint."""

import logging
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar, Protocol

from components.common.messages import Message, for_api, text_of
from components.models.chat import Chat
from components.models.prefix_tree import shared_length
from components.sampling.endpoint import ContextFull, Endpoint
from components.sampling.yes_no import answer_in, ask_endpoint, log_odds
from components.types import Ids, Request, Sampler

log = logging.getLogger(__name__)

_BYTES_PER_TOKEN = 3  # Of code, where the tokenizer is unknown.


@dataclass(frozen=True, slots=True)
class Draft:
    text: str = ""
    finished: bool = False
    ids: Ids = ()


class Voice(Protocol):
    """It may raise `ContextFull` or `EndpointError`."""

    # Whether its batches depend on what is waiting, so that nothing should run beside it.
    lockstep: ClassVar[bool]

    def fits(self, messages: list[Message], spare: int, limit: int) -> bool:
        """Whether `spare` more tokens stay within `limit`, and the model's own."""

    async def write(self, messages: list[Message], seed: int, tokens: int, start: Draft) -> Draft:
        """Up to `tokens` more, after `start`."""

    def begin(self, text: str) -> Draft | None:
        """A `start`, if it can go on from one."""

    async def log_odds(self, messages: list[Message]) -> float | None:
        """Of a reply of yes, against one of no."""


@dataclass(frozen=True)
class SamplerVoice:
    lockstep: ClassVar[bool] = True

    chat: Chat
    sampler: Sampler
    temperature: float = 1.0
    group: int = 0

    def fits(self, messages: list[Message], spare: int, limit: int) -> bool:
        return len(self._ids(messages)) + spare <= min(limit, self.chat.max_length or limit)

    async def write(self, messages: list[Message], seed: int, tokens: int, start: Draft) -> Draft:
        chat, prompt = self.chat, self._prompt(messages, len(start.ids) + tokens) + start.ids
        banned = chat.reserved.ids if chat.reserved else ()
        completion = await self.sampler.sample(
            Request(prompt, seed, self.temperature, tokens, chat.stop_ids, None, self.group, banned)
        )
        finished = completion.finish_reason == "stop"
        ids = start.ids + completion.ids[: len(completion.ids) - finished]
        return Draft(chat.text(ids), finished, ids)

    def begin(self, text: str) -> Draft:
        return Draft(text, False, self.chat.choices((text,))[0][:-1])

    async def log_odds(self, messages: list[Message]) -> float:
        lead, answers = _spellings(self.chat)
        prompt, choices = self._prompt(messages, len(lead) + 1) + lead, tuple((i,) for i in answers)
        request = Request(prompt, 0, 1.0, 1, self.chat.stop_ids, choices, self.group, tabled=True)
        table = (await self.sampler.sample(request)).table
        return log_odds(zip(answers.values(), table, strict=True))

    def _ids(self, messages: list[Message]) -> Ids:
        return self.chat.encode(self.chat.render(messages))

    def _prompt(self, messages: list[Message], spare: int) -> Ids:
        ids, limit = self._ids(messages), self.chat.max_length
        if limit and len(ids) + spare > limit:
            raise ContextFull(f"{len(ids) + spare} tokens, and the model holds {limit}")
        return ids


@dataclass(frozen=True)
class EndpointVoice:
    lockstep: ClassVar[bool] = False

    endpoint: Endpoint
    temperature: float = 1.0

    def fits(self, messages: list[Message], spare: int, limit: int) -> bool:
        size = sum(len(text_of(message).encode()) for message in messages)
        return size // _BYTES_PER_TOKEN + spare <= limit

    async def write(self, messages: list[Message], seed: int, tokens: int, start: Draft) -> Draft:
        assert not start.text, "a chat endpoint cannot go on from a part of a reply"
        choice = await self.endpoint.chat(
            [for_api(message) for message in messages],
            temperature=self.temperature,
            max_completion_tokens=tokens,
            seed=seed % 2**31,
        )
        text = str(choice["message"].get("content") or "").rpartition("</think>")[2]
        return Draft(text, choice.get("finish_reason") != "length")

    def begin(self, text: str) -> None:
        return None

    async def log_odds(self, messages: list[Message]) -> float | None:
        if (odds := await ask_endpoint(self.endpoint, messages)) is None:
            log.warning("the endpoint gives no log-probs of yes or no, so questions go unanswered")
        return odds


@lru_cache(maxsize=2)
def _spellings(chat: Chat) -> tuple[Ids, dict[int, bool]]:
    """What comes before an answer, and each token that spells one, in order.

    In a vocabulary with no such words, the first tokens in which they differ stand for them.
    """
    tokens = chat.tokenizer.get_vocab()
    likely = (at for name, at in tokens.items() if "no" in name.lower() or "yes" in name.lower())
    said = {at: answer_in(chat.tokenizer.decode([at])) for at in sorted(likely)}
    answers = {at: answer for at, answer in said.items() if answer is not None}
    if len(set(answers.values())) == 2:
        return (), answers
    yes, no = chat.choices(("Yes", "No"))
    at = shared_length(yes, no)
    return yes[:at], dict(sorted({yes[at]: True, no[at]: False}.items()))
