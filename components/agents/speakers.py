"""Who writes the tool agent's replies: a sampler of ours, or an endpoint."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from components.common.messages import Message, ToolSchema, for_api
from components.io.bad_records import Unreadable
from components.logs.chat_format import read_message
from components.models.chat import Chat, Rendered
from components.sampling.endpoint import ContextFull, Endpoint, EndpointError
from components.types import NO_COMPLETION, Completion, Ids, Request, Sampler


@dataclass(frozen=True)
class Said:
    message: Message
    prompt_ids: Ids = ()
    completion: Completion = NO_COMPLETION
    tokens: int = 0  # Of the prompt and the reply.
    truncated: bool = False


class Speaker(Protocol):
    """Speaks in one episode. It may raise `ContextFull` or `EndpointError`."""

    async def reply(
        self, messages: Sequence[Message], tools: Sequence[ToolSchema], seed: int
    ) -> Said: ...


@dataclass
class SamplerSpeaker:
    chat: Chat
    sampler: Sampler
    temperature: float
    max_tokens: int
    group: int
    earlier: Rendered | None = None

    async def reply(
        self, messages: Sequence[Message], tools: Sequence[ToolSchema], seed: int
    ) -> Said:
        chat = self.chat
        prompt = chat.continued(chat.render(messages, tools), self.earlier)
        if (room := chat.room(prompt)) < 1:
            raise ContextFull(f"{len(prompt.ids)} tokens, and the model holds {chat.max_length}")
        limit = min(room, self.max_tokens)
        completion = await self.sampler.sample(
            Request(prompt.ids, seed, self.temperature, limit, chat.stop_ids, group=self.group)
        )
        truncated = completion.finish_reason == "length"
        self.earlier = chat.followed_by(prompt, chat.content(completion), completion)
        message = chat.parse(prompt.ids, completion, tools)
        tokens = len(prompt.ids) + len(completion.ids)
        return Said(message, prompt.ids, completion, tokens, truncated)


@dataclass
class EndpointSpeaker:
    endpoint: Endpoint
    temperature: float
    max_tokens: int

    async def reply(
        self, messages: Sequence[Message], tools: Sequence[ToolSchema], seed: int
    ) -> Said:
        choice = await self.endpoint.chat(
            [for_api(message) for message in messages],
            tools=list(tools) or None,
            temperature=self.temperature,
            max_completion_tokens=self.max_tokens,
            seed=seed % 2**31,
        )
        try:
            message = read_message(choice["message"] | {"role": "assistant"})
        except Unreadable as fault:
            raise EndpointError(f"the reply cannot be read: {fault}") from fault
        tokens = choice["usage"].get("total_tokens") if isinstance(choice["usage"], dict) else 0
        truncated = choice.get("finish_reason") == "length"
        return Said(message, tokens=tokens if isinstance(tokens, int) else 0, truncated=truncated)
