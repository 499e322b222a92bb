"""The JSON values in a text, one at a time: JSON Lines, an array, or objects back to back."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from components.bad_records import Unreadable

MAX_CHARACTERS = 16_000_000
MAX_DEPTH = 64

_CHUNK = 2**18
_EXCERPT = 20_000  # How much of a bad record is set aside. Its file has the rest.
_GAP = re.compile(r"[\s,\ufeff]*")  # Files that were joined hold byte-order marks.
# NaN and Infinity are not JSON. As strings they are harmless, and no reward can be one.
_DECODER = json.JSONDecoder(parse_constant=str)
_TOO_DEEP = f"the record is nested more than {MAX_DEPTH} deep"


class Text(Protocol):
    def read(self, size: int, /) -> str: ...


@dataclass(frozen=True, slots=True)
class Found:
    line: int
    text: str
    value: Any = None
    fault: str | None = None


class Lost(Unreadable):
    """After a fault, there is no telling where the next record starts."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


def parse_json(text: str) -> Any:
    """JSON that a record holds as a string, under the same limits."""
    try:
        value = _DECODER.decode(text)
    except RecursionError:
        raise Unreadable(_TOO_DEEP) from None
    except ValueError as error:
        raise Unreadable(f"not JSON: {getattr(error, 'msg', error)}") from error
    if _too_deep(value, text):
        raise Unreadable(_TOO_DEEP)
    return value


class JsonStream:
    """Holds little more than one record. After a fault it goes on with the next."""

    def __init__(self, text: Text) -> None:
        self._text = text
        self._buffer, self._at, self._line = "", 0, 1
        self._indent = ""  # Of the line on which the current record starts.
        self._in_array = self._starts_line = False

    def __iter__(self) -> Iterator[Found]:
        while self._skip_gap():
            if self._buffer[self._at] == "[]"[self._in_array]:
                self._in_array = not self._in_array
                self._advance(self._at + 1)
            else:
                yield self._record()
        if self._in_array:
            yield Found(self._line, "", fault="the file is cut off: its array has no closing ]")

    def _record(self) -> Found:
        line = self._line
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                at_end = error.msg.startswith("Unterminated") or len(self._buffer) - error.pos < 8
                if at_end and len(self._buffer) - self._at > MAX_CHARACTERS:
                    return self._bad(f"the record is over {MAX_CHARACTERS:,} characters")
                if not (at_end and self._fill()):
                    return self._bad(self._explain(error, at_end), last=at_end)
            except RecursionError:
                return self._bad(_TOO_DEEP)
            except ValueError:
                return self._bad("it holds a number with thousands of digits")
            else:
                text = self._buffer[self._at : end]
                self._advance(end)
                if len(text) > MAX_CHARACTERS:
                    fault = f"the record is over {MAX_CHARACTERS:,} characters"
                    return Found(line, text[:_EXCERPT], fault=fault)
                return Found(line, text, value, _TOO_DEEP if _too_deep(value, text) else None)

    def _explain(self, error: json.JSONDecodeError, at_end: bool) -> str:
        broken_line = self._buffer[error.pos : error.pos + 1] == "\n"
        if broken_line or (at_end and self._buffer[self._at] == "{"):
            return "the record is cut off"
        line = self._line + self._buffer.count("\n", self._at, error.pos)
        return f"not JSON: {error.msg.removesuffix(' at').lower()} on line {line}"

    def _bad(self, cause: str, last: bool = False) -> Found:
        """Skip to the next line that starts as this record's did."""
        line, text = self._line, ""
        start = r"\{" if self._in_array or self._indent else r"[^\s\]}]"
        following = re.compile(rf"\n(?={self._indent}{start})")
        while True:
            found = following.search(self._buffer, self._at)
            end = found.start() if found else len(self._buffer)
            text = text or self._buffer[self._at : min(end, self._at + _EXCERPT)]
            if found:
                self._advance(end)
                return Found(line, text, fault=cause)
            self._advance(max(self._at, end - len(self._indent) - 1))
            if not self._fill():
                break
        # Without a line of its own for each record, the loss cannot even be counted.
        if self._in_array and not last and not self._starts_line:
            raise Lost(line, f"{cause}, and the rest of the array cannot be read")
        self._advance(len(self._buffer))
        self._in_array = False
        return Found(line, text, fault=cause)

    def _skip_gap(self) -> bool:
        """False at the end of the text."""
        while True:
            gap = _GAP.match(self._buffer, self._at)
            assert gap
            if gap.end() < len(self._buffer) or len(gap[0]) > _CHUNK or not self._fill():
                self._starts_line = "\n" in gap[0]
                if self._starts_line:
                    self._indent = re.sub(r"[^ \t]", "", gap[0].rpartition("\n")[2])[:80]
                self._advance(gap.end())
                if self._at < len(self._buffer):
                    return True
                if not self._fill():
                    return False

    def _advance(self, to: int) -> None:
        self._line += self._buffer.count("\n", self._at, to)
        self._at = to

    def _fill(self) -> bool:
        """Doubles what is held, so that a long record is parsed only a few times."""
        more = self._text.read(max(_CHUNK, len(self._buffer) - self._at))
        if more:
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)


def _too_deep(value: Any, text: str) -> bool:
    if text.count("{") + text.count("[") <= MAX_DEPTH:
        return False
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        level = [item for item in level if isinstance(item, dict | list)]
        if not level:
            return False
        level = [m for item in level for m in (item.values() if isinstance(item, dict) else item)]
    return True
