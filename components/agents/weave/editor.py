"""The agent's file editor. The model reads its methods' docstrings. Lines count from 1."""

from dataclasses import dataclass

from unidiff import PatchSet
from unidiff.errors import UnidiffParseError

from components.sandbox import Folder

_WINDOW = 30


@dataclass(frozen=True)
class Editor:
    folder: Folder

    def view(self, file: str, line: int = 1) -> str:
        """Show 30 numbered lines from there."""
        lines = self._lines(file)
        if not 1 <= line <= max(1, len(lines)):
            raise ValueError(f"{file} has {len(lines)} lines")
        shown = _numbered(list(enumerate(lines, start=1))[line - 1 : line - 1 + _WINDOW])
        more = len(lines) - (line - 1 + _WINDOW)
        return f"{shown}\n({more} more lines)" if more > 0 else shown

    def search(self, file: str, text: str) -> str:
        """The lines that hold the text."""
        found = [(at, line) for at, line in enumerate(self._lines(file), start=1) if text in line]
        return _numbered(found[:_WINDOW]) or "not found"

    def edit(self, file: str, line: int, text: str, count: int = 1) -> str:
        """Replace count lines with the text."""
        lines = self._lines(file)
        if count < 0 or not 1 <= line <= len(lines) + 1 - count:
            raise ValueError(f"{file} has {len(lines)} lines")
        lines[line - 1 : line - 1 + count] = _split(text)
        self._save(file, lines)
        return self.view(file, max(1, line - 2))

    def patch(self, file: str, diff: str) -> str:
        """Apply a unified diff."""
        headed = diff if diff.startswith(("---", "diff ")) else f"--- a\n+++ b\n{diff}"
        try:
            patched = PatchSet(headed.removesuffix("\n") + "\n")
        except UnidiffParseError as error:
            raise ValueError(f"that is not a unified diff: {error}") from error
        if len(patched) != 1 or not patched[0]:
            raise ValueError("the diff must have hunks, and be of one file")
        lines, done = self._lines(file), 0
        result: list[str] = []
        for hunk in patched[0]:
            old, new = (
                [line.value.removesuffix("\n").removesuffix("\r") for line in side]
                for side in (hunk.source_lines(), hunk.target_lines())
            )
            start = hunk.source_start - bool(old)  # A pure insertion names the line before it.
            if not done <= start <= len(lines) or lines[start : start + len(old)] != old:
                raise ValueError(f"the hunk at line {hunk.source_start} does not match {file}")
            result += lines[done:start] + new
            done = start + len(old)
        self._save(file, result + lines[done:])
        return "patched"

    def _lines(self, file: str) -> list[str]:
        return _split(self.folder.read(file))

    def _save(self, file: str, lines: list[str]) -> None:
        end = "\r\n" if "\r\n" in self.folder.read(file) else "\n"
        self.folder.write(file, "".join(line + end for line in lines))


def _split(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def _numbered(lines: list[tuple[int, str]]) -> str:
    return "\n".join(f"{number}| {line}" for number, line in lines)
