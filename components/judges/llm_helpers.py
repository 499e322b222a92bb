"""Helpers for LLM judges: formatting an episode for the prompt, and caching verdicts."""

import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from components.common.messages import text_of
from components.common.together import together
from components.io.files import DamagedFile, json_digest, read_json, write_json
from components.sampling.endpoint import Endpoint, EndpointError, EndpointSettings
from components.types import Episode, Failure, JudgeContext

Verdict = dict[str, Any] | Failure


def episode_as_json(episode: Episode, characters: int) -> str:
    """Formats an episode as one line of JSON, so its text cannot fake the start of another."""
    messages = []
    for message in episode.messages:
        kept = {k: message[k] for k in ("role", "reasoning_content", "is_error") if k in message}
        calls = [call["function"] for call in message.get("tool_calls", ())]
        messages.append(kept | {"content": text_of(message)} | ({"calls": calls} if calls else {}))
    shown = {"dataset_row": dict(episode.row), "messages": messages} if episode.row else messages
    text, half = json.dumps(shown, ensure_ascii=False), characters // 2
    if len(text) <= characters:
        return text
    return f"{text[:half]} [{len(text) - 2 * half} characters left out] {text[-half:]}"


def ask_cached(
    settings: EndpointSettings,
    questions: dict[Any, list[Any]],
    ask: Callable[[Endpoint, Any], Awaitable[Verdict]],
    field: str,
    context: JudgeContext,
) -> dict[Any, Any]:
    """Returns for each question the `field` of its verdict, or a `Failure`, which is not cached.

    `questions` maps each question to its cache key: all that is sent to the endpoint for it.
    """

    async def answer(endpoint: Endpoint, question: Any) -> Any:
        key = json_digest([settings.identity(), *questions[question]])
        path = context.cache / key[:2] / f"{key}.json" if context.cache else None
        if path:
            with suppress(DamagedFile, KeyError):
                return read_json(path)[field]
        try:
            verdict = await ask(endpoint, question)
        except EndpointError as error:
            return Failure(f"{settings.url}: {error}")
        if isinstance(verdict, Failure):
            return verdict
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_json(path, verdict)
        return verdict[field]

    async def answer_all() -> list[Any]:
        async with Endpoint(settings) as endpoint:
            return await together(answer(endpoint, question) for question in questions)

    return dict(zip(questions, context.interrupt.run(answer_all()), strict=True))
