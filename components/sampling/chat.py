"""Messages into token ids, without ever re-encoding what was sampled."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from jinja2 import TemplateError

from components.episode import Completion, Ids
from components.errors import RollforgeError

# No role markers: with short turns they would be half of the tokens that are not shared.
PLAIN_TEMPLATE = (
    "{% for m in messages %}"
    "{% if m.role == 'assistant' %}{{ ' ' + m.content + eos_token }}"
    "{% else %}{{ m.content }}{% endif %}"
    "{% if m.role != 'user' %}{{ '\\n' }}{% endif %}"
    "{% endfor %}"
)

Messages = tuple[tuple[str, str], ...]  # (role, content)


@dataclass(frozen=True, slots=True)
class Rendered:
    text: str
    ids: Ids


class Chat:
    def __init__(self, tokenizer: Any, stop_ids: frozenset[int], max_length: int | None) -> None:
        self.tokenizer = tokenizer
        self.stop_ids = stop_ids
        self.max_length = max_length
        remembered = lru_cache(maxsize=4096)  # A group's episodes ask the same again and again.
        self._template = remembered(self._apply_template)
        self.encode = remembered(self._encode)
        self._decode = remembered(self._decode_exactly)
        self._lead = self._find_lead()

    @classmethod
    def for_model(cls, model: Any, tokenizer: Any) -> "Chat":
        """Stops on every id that the tokenizer or either of the model's configs calls an end."""
        config = model.config.get_text_config()
        stop_ids: set[int] = set()
        for source in (tokenizer, config, model.generation_config):
            ids = getattr(source, "eos_token_id", None)
            stop_ids.update([ids] if isinstance(ids, int) else ids or [])
        if not stop_ids:
            raise RollforgeError("model.path: the model names no end-of-sequence token")
        if tokenizer.vocab_size > len(model.get_input_embeddings().weight):
            raise RollforgeError("model.path: the tokenizer has more tokens than the model")
        return cls(tokenizer, frozenset(stop_ids), getattr(config, "max_position_embeddings", None))

    def prompt(self, messages: Messages, earlier: Rendered | None = None) -> Rendered:
        """The context for the next reply.

        Where the template only appends to `earlier`, its ids are kept as they were sampled. Where
        it rewrites earlier turns, as those that drop thinking do, the template wins.
        """
        text = self._template(messages)
        if earlier is not None and text.startswith(earlier.text):
            return Rendered(text, earlier.ids + self.encode(text[len(earlier.text) :]))
        return Rendered(text, self.encode(text))

    def content(self, completion: Completion) -> str:
        return self._decode(_body(completion)).removeprefix(self._lead)

    def followed_by(self, prompt: Rendered, content: str, completion: Completion) -> Rendered:
        return Rendered(prompt.text + self._lead + content, prompt.ids + _body(completion))

    def choices(self, texts: tuple[str, ...]) -> tuple[Ids, ...]:
        end = self.tokenizer.eos_token_id
        end = min(self.stop_ids) if end is None else end
        return tuple((*self.encode(self._lead + text), end) for text in texts)

    def _find_lead(self) -> str:
        """The space that some templates put before a reply. It is sampled as part of it."""
        question = (("user", "Question"),)
        prompt = self._apply_template(question)
        answered = self._apply_template((*question, ("assistant", "Answer")))
        return " " if answered.startswith(f"{prompt} Answer") else ""

    def _apply_template(self, messages: Messages) -> str:
        conversation = [{"role": role, "content": content} for role, content in messages]
        try:
            return str(
                self.tokenizer.apply_chat_template(
                    conversation, tokenize=False, add_generation_prompt=True
                )
            )
        except TemplateError as error:
            (role, system), *rest = messages
            if role == "system" and rest:  # Some templates refuse that role.
                return self._apply_template((("user", f"{system}\n\n{rest[0][1]}"), *rest[1:]))
            raise RollforgeError(
                f"the model's chat template failed: {error}; try model.chat_template=plain"
            ) from error

    def _encode(self, text: str) -> Ids:
        return tuple(self.tokenizer.encode(text, add_special_tokens=False))

    def _decode_exactly(self, ids: Ids) -> str:
        return str(self.tokenizer.decode(list(ids), clean_up_tokenization_spaces=False))


def _body(completion: Completion) -> Ids:
    """Without the terminator: in later turns, the template writes its own."""
    return completion.ids[:-1] if completion.finish_reason == "stop" else completion.ids
