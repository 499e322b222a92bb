"""Renders messages into token ids, and never re-encodes the tokens that were sampled."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import dropwhile
from typing import Any

from jinja2 import TemplateError

from components.common.errors import RollforgeError
from components.common.messages import Message, ToolSchema, arguments_of, make_call, text_of
from components.models.prefix_tree import shared_length
from components.models.reserved import Reserved
from components.types import Completion, Ids

# This template has no role markers, which would be half of a short turn's tokens.
PLAIN_TEMPLATE = (
    "{% for m in messages %}"
    "{% if m.role == 'assistant' %}{{ ' ' + m.content + eos_token }}"
    "{% else %}{{ m.content }}{% endif %}"
    "{% if m.role != 'user' %}{{ '\\n' }}{% endif %}"
    "{% endfor %}"
)

Messages = tuple[tuple[str, str], ...]  # Each message is a role and its content.


class TemplateRefused(RollforgeError):
    pass


@dataclass(frozen=True, slots=True)
class Rendered:
    text: str
    ids: Ids


class Chat:
    """A tokenizer and its chat template, with the model's stop tokens and context length."""

    def __init__(self, tokenizer: Any, stop_ids: frozenset[int], max_length: int | None) -> None:
        self.tokenizer = tokenizer
        self.stop_ids = stop_ids
        self.max_length = max_length
        tokens = getattr(tokenizer, "reserved_tokens", None)
        self.reserved = Reserved(tokenizer, tokens) if tokens else None
        remembered = lru_cache(maxsize=4096)  # The episodes of a group repeat the same prompts.
        self.render_cached = remembered(self._apply_template)
        self.encode = remembered(self._encode)
        self._decode = remembered(self._decode_exactly)
        self._lead = self._find_lead()

    @classmethod
    def for_model(cls, model: Any, tokenizer: Any) -> "Chat":
        if tokenizer.vocab_size > len(model.get_input_embeddings().weight):
            raise RollforgeError("model.path: the tokenizer has more tokens than the model")
        return cls.for_configs(model.config, model.generation_config, tokenizer)

    @classmethod
    def for_configs(cls, model_config: Any, generation_config: Any, tokenizer: Any) -> "Chat":
        """Stops on every id that the tokenizer or either of the model's configs calls an end."""
        config = model_config.get_text_config()
        stop_ids: set[int] = set()
        for source in (tokenizer, config, generation_config):
            ids = getattr(source, "eos_token_id", None)
            stop_ids.update([ids] if isinstance(ids, int) else ids or [])
        if not stop_ids:
            raise RollforgeError("model.path: the model names no end-of-sequence token")
        return cls(tokenizer, frozenset(stop_ids), getattr(config, "max_position_embeddings", None))

    def continued(self, text: str, earlier: Rendered | None) -> Rendered:
        """Encodes `text`. If it starts with `earlier`, the ids of that part are kept as sampled.

        If the template rewrote earlier turns, say to drop their reasoning, all is encoded anew.
        """
        if earlier is not None and text.startswith(earlier.text):
            return Rendered(text, earlier.ids + self.encode(text[len(earlier.text) :]))
        return Rendered(text, self.encode(text))

    def render(
        self, messages: Sequence[Message], tools: Sequence[ToolSchema] = (), open_reply: bool = True
    ) -> str:
        conversation = [_for_template(message) for message in messages]
        for message in conversation:
            if self.reserved and message.get("framed"):
                message["content"] = self.reserved.mark(message["content"])
        options = {"tools": list(tools) or None, "add_generation_prompt": open_reply}
        try:
            return str(self.tokenizer.apply_chat_template(conversation, tokenize=False, **options))
        except (TemplateError, TypeError) as error:
            first, *rest = messages
            if first["role"] == "system" and rest:  # Some templates refuse that role.
                user = rest[0] | {"content": f"{text_of(first)}\n\n{text_of(rest[0])}"}
                if rest[0]["role"] == "user":
                    return self.render([user, *rest[1:]], tools, open_reply)
            raise TemplateRefused(
                f"the model's chat template failed: {error}; try model.chat_template=plain"
            ) from error

    def room(self, prompt: Rendered) -> int:
        return (self.max_length or 10**9) - len(prompt.ids)

    def parse(self, prompt: Ids, completion: Completion, tools: Sequence[ToolSchema]) -> Message:
        """Parses a reply into a message. Calls get no ids yet, and a malformed one stays text."""
        from trl.chat_template_utils import parse_response

        plain = {"role": "assistant", "content": self.content(completion)}
        if not (ids := list(_body(completion))):
            return plain
        try:
            parsed = parse_response(self.tokenizer, ids, list(prompt), list(tools) or None)
        except RecursionError:
            return plain
        functions = [call.get("function", call) for call in parsed.get("tool_calls") or ()]
        if not (functions or parsed.get("reasoning_content")):
            return plain
        message: Message = {"role": "assistant", "content": parsed["content"].strip()}
        if functions:
            message["tool_calls"] = [make_call("", f["name"], f["arguments"]) for f in functions]
        if thought := parsed.get("reasoning_content"):
            message["reasoning_content"] = thought
        return message

    def split_reply(
        self, messages: Sequence[Message], tools: Sequence[ToolSchema]
    ) -> tuple[str, str]:
        """Returns the last message's prompt, and its text up to and including its end of turn."""
        text, prompt = (
            self.render(messages, tools, open_reply=False),
            self.render(messages[:-1], tools),
        )
        if not text.startswith(prompt):
            history = self.render(messages[:-1], tools, open_reply=False)
            prompt = self._through_header(text, prompt[shared_length(prompt, history) :])
        reply = text[len(prompt) :]
        ends = [end for stop in sorted(self.stop_ids) if (end := self._decode((stop,)))]
        terminator = re.compile("|".join(map(re.escape, ends)))
        quoted = len(terminator.findall(str(messages[-1])))
        if found := [match.end() for match in terminator.finditer(reply)][quoted:]:
            return prompt, reply[: found[0]]
        return prompt, reply.rstrip() + (self.tokenizer.eos_token or ends[0])

    def _through_header(self, text: str, header: str) -> str:
        """Returns `text` up to its last reply, for templates that alter a prompt once answered."""
        ids, added = self.encode(header), self.tokenizer.added_tokens_decoder
        pieces = [self._decode((i,)) for i in dropwhile(lambda i: i not in added, ids)]
        if not pieces or (at := text.rfind(pieces[0])) < 0:
            raise TemplateRefused("the model's chat template does not show where a reply starts")
        for piece in pieces:
            if not text.startswith(piece, at):
                break
            at += len(piece)
        return text[:at]

    def content(self, completion: Completion) -> str:
        return self.text(_body(completion))

    def text(self, reply: Ids) -> str:
        return self._decode(reply).removeprefix(self._lead)

    def followed_by(self, prompt: Rendered, content: str, completion: Completion) -> Rendered:
        return Rendered(prompt.text + self._lead + content, prompt.ids + _body(completion))

    def choices(self, texts: tuple[str, ...]) -> tuple[Ids, ...]:
        end = self.tokenizer.eos_token_id
        end = min(self.stop_ids) if end is None else end
        return tuple((*self.encode(self._lead + text), end) for text in texts)

    def _find_lead(self) -> str:
        """Returns the space that some templates put before a reply. The model samples it too."""
        question = (("user", "Question"),)
        prompt = self._apply_template(question)
        answered = self._apply_template((*question, ("assistant", "Answer")))
        return " " if answered.startswith(f"{prompt} Answer") else ""

    def _apply_template(self, messages: Messages) -> str:
        return self.render([{"role": role, "content": content} for role, content in messages])

    def _encode(self, text: str) -> Ids:
        return self.reserved.encode(text, self._plainly) if self.reserved else self._plainly(text)

    def _plainly(self, text: str) -> Ids:
        return tuple(self.tokenizer.encode(text, add_special_tokens=False))

    def _decode_exactly(self, ids: Ids) -> str:
        return str(self.tokenizer.decode(list(ids), clean_up_tokenization_spaces=False))


def _for_template(message: Message) -> Message:
    """Flattens the content to text and parses the calls' JSON arguments, as templates expect."""
    result: Message = message | {"content": text_of(message)}
    if calls := message.get("tool_calls"):
        result["tool_calls"] = []
        for call in calls:
            arguments = arguments_of(call)
            function = call["function"] | ({} if arguments is None else {"arguments": arguments})
            result["tool_calls"].append(call | {"function": function})
    return result


def _body(completion: Completion) -> Ids:
    """Returns the ids without the stop token, since the template writes its own in later turns."""
    return completion.ids[:-1] if completion.finish_reason == "stop" else completion.ids
