"""Computes the log-odds of "yes" against "no" from the distribution of an answer's first token."""

import math
import re
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

from components.common.messages import Message, for_api
from components.sampling.endpoint import Endpoint, EndpointError

_WORD = re.compile(r"""[\s"'*_(]*(yes|no)[\s"'*_).,!]*""", re.IGNORECASE)
_MAX_LOG_ODDS = 30.0  # Log-odds are clipped to this, so that they can be averaged.
_THINKING_TOKENS = 4096
_TOP_LOGPROBS = 20  # OpenAI returns at most this many top log-probs.


def answer_in(token: str) -> bool | None:
    """Returns True for "yes", False for "no", and None for other words, such as "not" or "now"."""
    return found[1].lower() == "yes" if (found := _WORD.fullmatch(token)) else None


def log_odds(table: Iterable[tuple[bool | None, float]], unlisted: float = -math.inf) -> float:
    """Takes each token's (answer, log-prob). A missing answer gets the log-prob `unlisted`."""
    rows = list(table)
    yes, no = (_total([p for said, p in rows if said is it] or [unlisted]) for it in (True, False))
    return 0.0 if yes == no else max(-_MAX_LOG_ODDS, min(_MAX_LOG_ODDS, yes - no))


def probability(odds: float) -> float:
    return 1 / (1 + math.exp(-odds))


async def ask_endpoint(endpoint: Endpoint, messages: list[Message]) -> float | None:
    """Returns the log-odds of "yes", or None if neither answer is among the top log-probs.

    If only one answer is listed, the other is taken to be as likely as the last token listed.
    """
    tokens = _THINKING_TOKENS if endpoint.thinks else 1
    asked = {"temperature": 1, "max_completion_tokens": tokens, "top_logprobs": _TOP_LOGPROBS}
    try:
        choice = await endpoint.chat(list(map(for_api, messages)), logprobs=True, **asked)
    except EndpointError as error:
        if "logprobs" in str(error).lower():  # This endpoint does not support log-probs.
            return None
        raise
    if _is_still_thinking(choice):
        if tokens > 1:
            raise EndpointError(f"the model was still thinking after {tokens} tokens")
        endpoint.thinks = True
        return await ask_endpoint(endpoint, messages)
    try:
        listed: Any = _answers_position(choice["logprobs"]["content"])["top_logprobs"]
        table = [(answer_in(row["token"]), float(row["logprob"])) for row in listed]
    except (LookupError, TypeError, ValueError):
        return None
    if all(said is None for said, _ in table) or any(math.isnan(p) for _, p in table):
        return None
    return log_odds(table, unlisted=min(p for _, p in table))


def _is_still_thinking(choice: dict[str, Any]) -> bool:
    message = choice["message"]
    text = str(message.get("content") or "").lstrip()
    if text.startswith("<think"):
        return not text.partition("</think>")[2].strip()
    has_thoughts = message.get("reasoning_content") or message.get("reasoning")
    return not text and bool(has_thoughts or choice.get("finish_reason") == "length")


def _answers_position(positions: list[dict[str, Any]]) -> dict[str, Any]:
    """The first word after any reasoning, or the first position if there is no word."""
    tokens = [str(position.get("token", "")) for position in positions]
    thought, mark, _ = "".join(tokens).rpartition("</think>")
    starts = accumulate(map(len, tokens), initial=0)
    after = (
        p
        for p, t, at in zip(positions, tokens, starts, strict=False)
        if at >= len(thought + mark) and t.strip("\n *")
    )
    return next(after, positions[0])


def _total(logprobs: list[float]) -> float:
    if (top := max(logprobs)) == -math.inf:
        return top
    return top + math.log(sum(math.exp(p - top) for p in logprobs))
