"""Handles one call of OpenAI's chat API: parses it, samples a reply, and formats the response."""

import json
import secrets
import time
from bisect import bisect_left
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, PositiveInt

from components.common.messages import Message, ToolSchema, for_api
from components.common.seeds import derive_seed
from components.io.bad_records import Unreadable
from components.io.chat_messages import read_messages, read_tools
from components.models.chat import Chat, Rendered, TemplateRefused
from components.sampling.chat_models import SamplerChatModel
from components.sampling.endpoint import ContextFull
from components.swarm.pool import OpenEpisode, Refused
from components.types import Completion, Turn

_LONGEST_TOKEN = 32  # A prompt with more characters per context token is refused untokenized.

Text = Annotated[str, Field(min_length=1, max_length=1000)]


class Choices(BaseModel, extra="forbid"):
    choice: list[Text] = Field(min_length=1, max_length=256)


class ChatRequest(BaseModel, allow_inf_nan=False):
    """Unknown fields are ignored, because training episodes use the server's sampling settings."""

    messages: list[dict[str, Any]] = Field(min_length=1)
    tools: list[dict[str, Any]] | None = None
    tool_choice: Any = None
    max_tokens: PositiveInt | None = None
    max_completion_tokens: PositiveInt | None = None
    stop: Text | Annotated[list[Text], Field(max_length=16)] | None = None
    n: Literal[1] | None = 1
    stream: bool | None = False
    stream_options: dict[str, Any] | None = None
    temperature: float | None = Field(None, ge=0, le=100)  # Only evaluation uses this and `seed`.
    seed: int | None = None
    structured_outputs: Choices | None = None  # This is vLLM's field for a list of allowed replies.


@dataclass(frozen=True)
class Answer:
    id: str
    message: Message
    finish_reason: str
    turn: Turn
    context: Rendered
    messages: list[Message]

    def record(self, episode: OpenEpisode) -> None:
        episode.turns[self.id] = self.turn
        episode.contexts.append(self.context)
        episode.last = self.messages

    def response(self, model: str) -> dict[str, Any]:
        choice = {"index": 0, "message": self._reply(), "finish_reason": self.finish_reason}
        return self._head(model, "chat.completion") | {"choices": [choice], "usage": self._usage()}

    def events(self, model: str, request: ChatRequest) -> str:
        """Returns the server-sent events of a reply, which has already been sampled whole."""
        reply, head = self._reply(), self._head(model, "chat.completion.chunk")
        calls = enumerate(reply.pop("tool_calls", ()))
        deltas = [reply, *({"tool_calls": [call | {"index": at}]} for at, call in calls)]
        choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
        last = {"index": 0, "delta": {}, "finish_reason": self.finish_reason}
        chunks = [head | {"choices": [choice]} for choice in (*choices, last)]
        if (request.stream_options or {}).get("include_usage"):
            chunks.append(head | {"choices": [], "usage": self._usage()})
        return "".join(f"data: {data}\n\n" for data in (*map(json.dumps, chunks), "[DONE]"))

    def _head(self, model: str, kind: str) -> dict[str, Any]:
        return {"id": self.id, "object": kind, "created": int(time.time()), "model": model}

    def _reply(self) -> Message:
        silent = self.message.get("tool_calls") and not self.message["content"]
        return self.message | ({"content": None} if silent else {})

    def _usage(self) -> dict[str, int]:
        prompt, reply = len(self.turn.prompt_ids), len(self.turn.completion.ids)
        return {"prompt_tokens": prompt, "completion_tokens": reply, "total_tokens": prompt + reply}


async def answer(
    model: SamplerChatModel, request: ChatRequest, episode: OpenEpisode, training: bool
) -> Answer:
    """Samples the reply to one call. The episode records it only once the client has it."""
    chat, model = model.chat, model.for_attempt(group=derive_seed(episode.id))
    messages, tools, prompt = _prompt(chat, request, episode)
    choices = request.structured_outputs.choice if request.structured_outputs else None
    limits = model.max_tokens, request.max_tokens, request.max_completion_tokens
    model.max_tokens, seed = min(filter(None, limits)), secrets.randbits(63)
    if episode.evaluation or not training:
        if request.temperature is not None:  # Dividing by a tiny temperature would overflow.
            model.temperature = request.temperature if request.temperature >= 1e-3 else 0.0
        seed = seed if request.seed is None else derive_seed(request.seed, prompt.text)
    try:
        completion, text = await model.complete(prompt, choices, seed)
    except ContextFull as error:
        raise _too_long(chat, f"{len(prompt.ids)} tokens") from error

    reason: str = completion.finish_reason
    message: Message = {"role": "assistant", "content": text}
    stops = [request.stop] if isinstance(request.stop, str) else request.stop or []
    if not choices and (found := [text.index(stop) for stop in stops if stop in text]):
        completion, reason = _cut_at_stop(chat, completion, stops), "stop"
        message["content"], text = text[: min(found)], chat.content(completion)
    if tools and request.tool_choice != "none":
        parsed = chat.parse(prompt.ids, completion, tools)
        if calls := parsed.get("tool_calls"):
            ids = [call | {"id": f"call_{secrets.token_hex(12)}"} for call in calls]
            message, reason = parsed | {"tool_calls": ids}, "tool_calls"

    known = len(episode.last)
    extends = list(map(for_api, messages[:known])) == list(map(for_api, episode.last))
    turn = Turn((*messages[known * extends :], message), prompt.ids, completion, 0.0)
    context = chat.followed_by(prompt, text, completion)
    name = f"chatcmpl-{secrets.token_hex(12)}"
    return Answer(name, message, reason, turn, context, [*messages, message])


def _prompt(
    chat: Chat, request: ChatRequest, episode: OpenEpisode
) -> tuple[list[Message], list[ToolSchema], Rendered]:
    """A call that extends an earlier one keeps that call's ids, exactly as they were sampled."""
    try:
        messages, tools = read_messages(request.messages), read_tools(request.tools)
        text = chat.render(messages, tools)
    except (Unreadable, TemplateRefused) as fault:
        raise Refused(400, "invalid_request", f"messages: {fault}") from fault
    if len(text) > _LONGEST_TOKEN * (chat.max_length or len(text)):
        raise _too_long(chat, f"{len(text)} characters")
    earlier = (context for context in episode.contexts if text.startswith(context.text))
    prompt = chat.continued(text, max(earlier, key=lambda c: len(c.text), default=None))
    if not prompt.ids:
        raise Refused(400, "invalid_request", "messages: the prompt is empty")
    return messages, tools, prompt


def _cut_at_stop(chat: Chat, completion: Completion, stops: list[str]) -> Completion:
    """Drops the tokens after a stop string. The agent never sees them, so they are not trained."""

    def first(count: int) -> Completion:
        if count == len(completion.ids):
            return completion
        return Completion(completion.ids[:count], completion.logprobs[:count], "length")

    def stopped(count: int) -> bool:
        return any(stop in chat.content(first(count)) for stop in stops)

    return first(bisect_left(range(len(completion.ids) + 1), True, key=stopped))


def _too_long(chat: Chat, size: str) -> Refused:
    limit = f"This model's maximum context length is {chat.max_length} tokens"
    return Refused(400, "context_length_exceeded", f"{limit}, and the prompt has {size}")
