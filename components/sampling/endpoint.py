"""A client of any OpenAI-compatible chat endpoint, with limits on concurrency and rate."""

import asyncio
import logging
import os
import time
from email.utils import parsedate_to_datetime
from typing import Any, ClassVar, Self

from aiolimiter import AsyncLimiter
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt

from components.common.errors import RollforgeError
from components.common.settings import Settings
from components.io.bad_records import Unreadable
from components.io.json_stream import parse_json

log = logging.getLogger(__name__)

_CLIENTS_LONGEST_WAIT, _LONGEST_WAIT = 120, 3600
_CONTEXT_FULL = (
    "context_length",
    "context length",
    "context window",
    "context size",
    "prompt is too long",
)


class EndpointSettings(Settings):
    not_in_cache_key: ClassVar[tuple[str, ...]] = (
        "key_variable",
        "concurrency",
        "requests_per_minute",
        "timeout_seconds",
        "retries",
    )

    # The base URL of an OpenAI-compatible API, up to `/v1`.
    url: str = Field(pattern=r"^https?://[^\s/@]+(/\S*)?$")
    model: str = Field(min_length=1)  # The name of a model there.
    key_variable: str = "OPENAI_API_KEY"  # The environment variable that holds the API key.
    concurrency: PositiveInt = 8  # The most requests at once, retries included.
    # The most requests in a minute, retries included. None is no limit.
    requests_per_minute: PositiveFloat | None = None
    timeout_seconds: PositiveFloat = 120  # The time limit of one request.
    retries: NonNegativeInt = 4  # How often a failed request is tried again.
    # Fields to add to each request. A null removes one, as in `{temperature:null}`.
    extra: dict[str, Any] = Field({})

    def identity(self) -> dict[str, Any]:
        """Returns the settings that decide the endpoint's answers, for cache keys."""
        return self.model_dump(include={"url", "model", "extra"})


class EndpointError(Exception):
    """One request failed, after its retries."""

    end_reason = "endpoint_error"  # An episode that this error ends gets this `end_reason`.


class ContextFull(EndpointError):
    """The chat is too long for the model's context."""

    end_reason = "context_full"


class Endpoint:
    """The `openai` client does the retries. A `Retry-After` of up to an hour is honoured."""

    def __init__(self, settings: EndpointSettings) -> None:
        import openai

        self._settings = settings
        self.thinks = False  # Set once its model has been seen to reason before it answers.
        self._slots = asyncio.Semaphore(settings.concurrency)
        rate = settings.requests_per_minute
        self._pace = AsyncLimiter(1, 60 / rate) if rate else None
        self._client = openai.AsyncOpenAI(
            base_url=settings.url,
            api_key=os.environ.get(settings.key_variable) or "none",
            timeout=settings.timeout_seconds,
            max_retries=settings.retries,
            http_client=openai.DefaultAsyncHttpxClient(event_hooks={"request": [self._wait]}),
        )

    async def _wait(self, _request: object) -> None:
        """Applies the rate limit before each request, including retries."""
        if self._pace:
            await self._pace.acquire()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._client.close()

    async def chat(self, messages: list[Any], **options: Any) -> dict[str, Any]:
        """Returns the response's first choice, with the response's `usage` added to it."""
        import openai

        settings = self._settings
        body = {key: v for key, v in (options | settings.extra).items() if v is not None}
        attempts = AsyncRetrying(
            retry=retry_if_exception(lambda error: _long_wait(error) > 0),
            wait=lambda state: _long_wait(state.outcome.exception() if state.outcome else None),
            stop=stop_after_attempt(1 + settings.retries),
            sleep=self._sleep,
            reraise=True,
        )
        try:
            async with self._slots:
                create = self._client.chat.completions.with_raw_response.create
                async for attempt in attempts:
                    with attempt:
                        raw = await create(model=settings.model, messages=messages, extra_body=body)
        except (openai.AuthenticationError, openai.NotFoundError) as error:
            advice = f"check the URL, the model's name and ${settings.key_variable}"
            raise RollforgeError(f"{settings.url}: HTTP {error.status_code}; {advice}") from error
        except openai.APIError as error:
            full = isinstance(error, openai.BadRequestError)
            full = full and any(words in str(error).lower() for words in _CONTEXT_FULL)
            raise (ContextFull if full else EndpointError)(str(error)[:300]) from error
        try:
            response = parse_json(raw.http_response.text)
            choice = response["choices"][0]
            choice = {**choice, "message": {**choice["message"]}, "usage": response.get("usage")}
        except (Unreadable, LookupError, TypeError) as error:
            raise EndpointError("the response is not a chat completion") from error
        if (refusal := choice["message"].get("refusal")) or choice.get(
            "finish_reason"
        ) == "content_filter":
            raise EndpointError(f"the model refused: {str(refusal or 'content_filter')[:200]}")
        return dict(choice)

    async def _sleep(self, seconds: float) -> None:
        log.warning("%s asks us to wait %.0f seconds; waiting", self._settings.url, seconds)
        await asyncio.sleep(seconds)


def _long_wait(error: BaseException | None) -> float:
    """The seconds of a `Retry-After` that is too long for the `openai` client, or else 0."""
    header = getattr(getattr(error, "response", None), "headers", {}).get("retry-after", "0")
    try:
        is_date = header[:1].isalpha()
        seconds = (
            parsedate_to_datetime(header).timestamp() - time.time() if is_date else float(header)
        )
    except ValueError:
        return 0.0
    return seconds if _CLIENTS_LONGEST_WAIT < seconds <= _LONGEST_WAIT else 0.0
