"""The log-odds of "yes" against "no", from the distribution of a reply's first token."""

import math
import re
from collections.abc import Iterable
from typing import Any

from components.common.messages import Message, for_api
from components.sampling.endpoint import Endpoint, EndpointError

_WORD = re.compile(r"""[\s"'*_(]*(yes|no)[\s"'*_).,!]*""", re.IGNORECASE)
_CERTAIN = 30.0  # Log-odds are kept finite, so that they can be averaged.
_LISTED = 20  # The most that OpenAI gives.


def answer_in(token: str) -> bool | None:
    """None for any other word, such as "not" or "now"."""
    return found[1].lower() == "yes" if (found := _WORD.fullmatch(token)) else None


def log_odds(table: Iterable[tuple[bool | None, float]], unlisted: float = -math.inf) -> float:
    """From each token's answer and log-prob. An answer that no token gives has `unlisted`."""
    rows = list(table)
    yes, no = (_total([p for said, p in rows if said is it] or [unlisted]) for it in (True, False))
    return 0.0 if yes == no else max(-_CERTAIN, min(_CERTAIN, yes - no))


def probability(odds: float) -> float:
    return 1 / (1 + math.exp(-odds))


async def ask_endpoint(endpoint: Endpoint, messages: list[Message]) -> float | None:
    """None if it gives no log-probs, or neither answer is among its likeliest tokens.

    If only one is, the other is taken to be as likely as the last token listed.
    """
    asked = {"temperature": 1, "max_completion_tokens": 1, "top_logprobs": _LISTED}
    try:
        choice = await endpoint.chat(list(map(for_api, messages)), logprobs=True, **asked)
    except EndpointError as error:
        if "logprobs" in str(error).lower():  # It refuses the field.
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
