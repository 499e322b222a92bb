"""Computes the log-odds of "yes" against "no" from the distribution of a reply's first token."""

import math
import re
from collections.abc import Iterable
from typing import Any

from components.common.messages import Message, for_api
from components.sampling.endpoint import Endpoint, EndpointError

_WORD = re.compile(r"""[\s"'*_(]*(yes|no)[\s"'*_).,!]*""", re.IGNORECASE)
_MAX_LOG_ODDS = 30.0  # Log-odds are clipped to this, so that they can be averaged.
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
    asked = {"temperature": 1, "max_completion_tokens": 1, "top_logprobs": _TOP_LOGPROBS}
    try:
        choice = await endpoint.chat(list(map(for_api, messages)), logprobs=True, **asked)
    except EndpointError as error:
        if "logprobs" in str(error).lower():  # This endpoint does not support log-probs.
            return None
        raise
    try:
        listed: Any = choice["logprobs"]["content"][0]["top_logprobs"]
        table = [(answer_in(row["token"]), float(row["logprob"])) for row in listed]
    except (LookupError, TypeError, ValueError):
        return None
    if all(said is None for said, _ in table) or any(math.isnan(p) for _, p in table):
        return None
    return log_odds(table, unlisted=min(p for _, p in table))


def _total(logprobs: list[float]) -> float:
    if (top := max(logprobs)) == -math.inf:
        return top
    return top + math.log(sum(math.exp(p - top) for p in logprobs))
