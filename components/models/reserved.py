"""Encodes weave's block markers as special tokens that no model or tool output can forge.

In rendered text a lone surrogate stands for each marker, since no valid text contains one.
"""

import re
from collections.abc import Callable
from typing import Any

from components.common.errors import RollforgeError
from components.types import Ids

_MARKERS = ("#q:", "#startblock", "#endblock")
_STAND_INS = {marker: chr(0xDFF0 + at) for at, marker in enumerate(_MARKERS)}
_AT_LINE_START = re.compile(f"(?m)^({'|'.join(_MARKERS)})")


class Reserved:
    def __init__(self, tokenizer: Any, tokens: tuple[str, ...]) -> None:
        spare = tokenizer.get_added_vocab()
        in_use = f"{tokenizer.chat_template} {tokenizer.eos_token} {tokenizer.bos_token}"
        spare = {token: at for token, at in spare.items() if token not in in_use and len(token) > 1}
        if len(set(tokens) & set(spare)) != len(_MARKERS):
            raise RollforgeError(
                "model.reserved_tokens: name three special tokens that the model has and its chat "
                f"template does not use. It has {', '.join(list(spare)[:12]) or 'none'}"
            )
        self.ids: Ids = tuple(spare[token] for token in tokens)
        self._ids = dict(zip(_STAND_INS.values(), self.ids, strict=True))
        # Text that spells a reserved token is split after one character, so it stays plain text.
        spelt = [f"(?<={re.escape(token[0])})(?={re.escape(token[1:])})" for token in tokens]
        self._cuts = re.compile("|".join([f"([{''.join(self._ids)}])", *spelt]))

    def mark(self, framed: str) -> str:
        return _AT_LINE_START.sub(lambda found: _STAND_INS[found[0]], framed)

    def encode(self, text: str, plainly: Callable[[str], Ids]) -> Ids:
        pieces = filter(None, self._cuts.split(text))
        return tuple(i for p in pieces for i in ((self._ids[p],) if p in self._ids else plainly(p)))
