"""Grammars that say which tokens a reply may take next. llguidance computes the masks."""

import json
import re
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from components.models.chat import Chat
from components.types import Ids, Mask, Matcher

if TYPE_CHECKING:  # Runs that constrain no reply never import it.
    from llguidance import LLMatcher, LLTokenizer

_LISTED = 256  # Up to this many ids are listed, so that only their logits have to be computed.
# Chat templates write JSON with this spacing, so a later prompt can keep the ids that were sampled.
_SPACING = {"item_separator": ", ", "key_separator": ": ", "whitespace_flexible": False}


class BadGrammar(Exception):
    """The form that a reply was asked to take cannot be enforced."""


def json_rule(schema: dict[str, Any], strict: bool) -> str:
    """Returns the Lark expression for JSON of this schema."""
    options = _SPACING | {"lenient": not strict, "coerce_one_of": not strict}
    return f"%json {json.dumps(schema | {'x-guidance': options})}"


def text_rule(chat: Chat, text: str) -> str:
    """Returns the Lark expression for exactly this text. It names special tokens by id."""
    special = _special_tokens(chat)
    pattern = "|".join(map(re.escape, sorted(special, key=len, reverse=True)))
    pieces = filter(None, re.split(f"({pattern})", text) if special else [text])
    return " ".join(f"<[{special[p]}]>" if p in special else json.dumps(p) for p in pieces)


@lru_cache(maxsize=64)
def compiled(chat: Chat, lark: str) -> Callable[[], Matcher]:
    """Returns a function that starts a reply in this grammar. Raises `BadGrammar`."""
    from llguidance import LLMatcher

    start = LLMatcher(_vocabulary(chat), LLMatcher.grammar_from_lark(lark), log_level=0)
    start.compute_bitmask()  # Some errors show only now.
    if start.is_error():
        raise BadGrammar(re.sub(r"^at \S+ ", "", start.get_error().partition("\n")[0])[:300])
    return lambda: _Matcher(start.deep_copy())


def token_bytes(chat: Chat, token: int) -> bytes:
    """A token may hold only a part of a character, which the tokenizer's `decode` would lose."""
    vocabulary = _vocabulary(chat)
    return vocabulary.decode_bytes([token]) if token < vocabulary.vocab_size else b""


class _Matcher:
    def __init__(self, matcher: "LLMatcher") -> None:
        self._matcher = matcher

    def allowed(self) -> Ids | Mask:
        bits = self._matcher.compute_bitmask()
        return () if self._matcher.is_error() else _shared(bits)  # It may exceed its work limit.

    def append(self, token: int) -> None:
        self._matcher.consume_token(token)


@lru_cache(maxsize=1024)
def _shared(bits: bytes) -> Ids | Mask:
    """Equal masks become one object, so a long string costs no more memory than a short one."""
    (ids,) = np.unpackbits(np.frombuffer(bits, dtype=np.uint8), bitorder="little").nonzero()
    return tuple(ids.tolist()) if len(ids) <= _LISTED else Mask(bits)


@lru_cache(maxsize=4)
def _vocabulary(chat: Chat) -> "LLTokenizer":
    from llguidance.hf import from_tokenizer

    try:
        return from_tokenizer(chat.tokenizer, eos_token=sorted(chat.stop_ids))
    except ValueError as error:
        raise BadGrammar(f"llguidance cannot read this model's tokenizer: {error}") from error


@lru_cache(maxsize=4)
def _special_tokens(chat: Chat) -> dict[str, int]:
    added = chat.tokenizer.get_added_vocab().items()
    return {text: token for text, token in added if _vocabulary(chat).is_special_token(token)}
