"""Helpers for LLM judges: formatting an episode for the prompt, and caching verdicts."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from components.common.messages import text_of
from components.io.files import DamagedFile, json_digest, read_json, write_json
from components.types import Episode

Verdict = dict[str, Any]


def episode_as_json(episode: Episode, characters: int) -> str:
    """Formats an episode as one line of JSON, so its text cannot fake the start of another."""
    messages = []
    for message in episode.messages:
        kept = {k: message[k] for k in ("role", "reasoning_content", "is_error") if k in message}
        calls = [call["function"] for call in message.get("tool_calls", ())]
        messages.append(kept | {"content": text_of(message)} | ({"calls": calls} if calls else {}))
    text, half = json.dumps(messages, ensure_ascii=False), characters // 2
    if len(text) <= characters:
        return text
    return f"{text[:half]} [{len(text) - 2 * half} characters left out] {text[-half:]}"


def cached_verdict(cache: Path | None, asked: Any) -> tuple[Verdict, Callable[[Verdict], None]]:
    """Returns the cached verdict for `asked` (empty if none), and a function that saves one."""
    if cache is None:
        return {}, lambda _: None
    key, known = json_digest(asked), {}
    path = cache / key[:2] / f"{key}.json"
    with suppress(DamagedFile):
        known = read_json(path)

    def keep(verdict: Verdict) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_json(path, verdict)

    return known, keep
