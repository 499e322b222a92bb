"""An HTTP client of one vLLM server, written for vLLM 0.32."""

import asyncio
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import aiohttp
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_exponential

from components.common.errors import RollforgeError
from components.sampling.settings import SamplerSettings
from components.types import Completion, Ids, Request

# These go with every request. Otherwise the server would use the model's generation config.
_NEUTRAL = {
    "n": 1,
    "top_p": 1.0,
    "top_k": 0,
    "min_p": 0.0,
    "repetition_penalty": 1.0,
    "presence_penalty": 0.0,
    "frequency_penalty": 0.0,
    "min_tokens": 0,
    "stop": [],
    "ignore_eos": True,  # Only the request's own stop ids end a reply.
    "watermarking": False,
    "add_special_tokens": False,
    "return_token_ids": True,
    "return_tokens_as_token_ids": True,
}
_BUSY = (408, 429, 500, 502, 503, 504)
_FIRST_PAUSE = 0.5
_HINTS = {
    "/v1/load_lora_adapter": (
        "It needs --enable-lora, a large enough --max-lora-rank and "
        "VLLM_ALLOW_RUNTIME_LORA_UPDATING=True, and must see this run's home at the same path"
    ),
    "/collective_rpc": (
        "It needs VLLM_SERVER_DEV_MODE=1, and must see this run's home at the same path"
    ),
    "/sleep": "It needs VLLM_SERVER_DEV_MODE=1 and --enable-sleep-mode",
    "/wake_up": "It needs VLLM_SERVER_DEV_MODE=1 and --enable-sleep-mode",
}


class ServerLost(ConnectionError):
    """The server stopped answering, and retries did not help."""


class VllmClient:
    def __init__(
        self, session: aiohttp.ClientSession, url: str, key: str | None, settings: SamplerSettings
    ) -> None:
        self.url = url.rstrip("/").removesuffix("/v1")
        self.model = ""  # The name of the base model or adapter that requests ask for.
        self._session, self._settings = session, settings
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._slots = asyncio.Semaphore(settings.in_flight)
        self._answers = 0

    async def models(self) -> list[dict[str, Any]]:
        """Returns the base model, followed by its adapters."""
        answer = await self._call("/v1/models")
        with self._reading():
            base, *adapters = ({"id": model["id"], **model} for model in answer["data"])
        return [base, *adapters]

    async def generate(self, request: Request) -> Completion:
        choice = await self._complete(
            request.prompt,
            temperature=request.temperature,
            seed=request.seed % 2**63,
            max_tokens=request.max_tokens,
            stop_token_ids=sorted(request.stop_ids),
            logprobs=request.likeliest,
            **({"logit_bias": dict.fromkeys(request.banned, -100)} if request.banned else {}),
        )
        with self._reading():
            ids, logprobs = tuple(choice["token_ids"]), tuple(choice["logprobs"]["token_logprobs"])
            likeliest = tuple(
                {int(name.removeprefix("token_id:")): value for name, value in table.items()}
                for table in (choice["logprobs"]["top_logprobs"] if request.likeliest else ())
            )
            stopped = ids[-1] in request.stop_ids
            return Completion(ids, logprobs, "stop" if stopped else "length", likeliest=likeliest)

    async def next_logprobs(self, context: Ids, temperature: float, allowed: Ids) -> list[float]:
        """Returns the next token's log-probs, normalised over `allowed` alone."""
        choice = await self._complete(
            context, temperature=temperature, allowed_token_ids=allowed, logprobs=len(allowed)
        )
        with self._reading():
            (table,) = choice["logprobs"]["top_logprobs"]
            return [table.get(f"token_id:{token}", -float("inf")) for token in allowed]

    async def sequence_logprobs(self, ids: Ids) -> list[float]:
        choice = await self._complete(ids, prompt_logprobs=0)
        with self._reading():
            rows = zip(ids[1:], choice["prompt_logprobs"][1:], strict=True)
            return [row[str(token)]["logprob"] for token, row in rows]

    async def load_adapter(self, name: str, folder: Path) -> None:
        # load_inplace is not used, because it makes vLLM reread the files for every token.
        body = {"lora_name": name, "lora_path": str(folder)}
        try:
            await self._call("/v1/load_lora_adapter", body)
        except RollforgeError:
            # A retry fails if the first try worked but its answer was lost.
            if not await self._holds(name):
                raise
        self.model = name

    async def unload_adapter(self, name: str) -> None:
        if await self._holds(name):
            await self._call("/v1/unload_lora_adapter", {"lora_name": name})

    async def load_weights(self, folder: Path) -> None:
        body = {"method": "reload_weights", "kwargs": {"weights_path": str(folder)}}
        await self._call("/collective_rpc", body)
        if not (await self._call("/reset_prefix_cache?reset_running_requests=true", {}))["success"]:
            raise ServerLost(f"vLLM at {self.url} could not drop the old weights' prefix cache")

    async def sleep(self) -> None:
        """Uses sleep level 1, which moves the weights to host memory. Level 2 discards them."""
        await self._call("/sleep?level=1", {})

    async def wake(self) -> None:
        await self._call("/wake_up", {})

    async def _holds(self, name: str) -> bool:
        return any(model["id"] == name for model in await self.models())

    async def _complete(self, prompt: Sequence[int], **fields: Any) -> dict[str, Any]:
        defaults = {"model": self.model, "prompt": prompt, "temperature": 1.0, "max_tokens": 1}
        answer = await self._call("/v1/completions", _NEUTRAL | defaults | fields)
        with self._reading():
            (choice,) = answer["choices"]
            reason = choice["finish_reason"]
        if reason not in ("stop", "length"):
            raise ServerLost(f"vLLM at {self.url} ended a request with {reason}")
        return dict(choice)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise RollforgeError(f"{self.url} does not answer as vLLM 0.32 does") from error

    async def _call(self, route: str, body: dict[str, Any] | None = None) -> Any:
        """Sends a POST if there is a body, and otherwise a GET. Every route is safe to retry."""
        timeouts = 0

        def gives_up(state: RetryCallState) -> bool:
            nonlocal timeouts
            error = state.outcome and state.outcome.exception()
            timeouts += isinstance(error and error.__cause__, TimeoutError)
            hangs = timeouts > 1 and self._answers == answers  # No other request got an answer.
            return hangs or state.attempt_number > self._settings.retries

        async with self._slots:
            answers = self._answers
            retry, wait = retry_if_exception_type(ServerLost), wait_exponential(_FIRST_PAUSE)
            retrying = AsyncRetrying(retry=retry, wait=wait, stop=gives_up, reraise=True)
            return await retrying(self._send, route, body)

    async def _send(self, route: str, body: dict[str, Any] | None) -> Any:
        failed, seconds = f"vLLM at {self.url} failed on {route}", self._settings.timeout_seconds
        try:
            async with self._session.request(
                "GET" if body is None else "POST",
                self.url + route,
                json=body,
                headers=self._headers,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(total=seconds),
            ) as response:
                status, text = response.status, await response.text(errors="replace")
        except TimeoutError as error:
            raise ServerLost(f"{failed}: no answer in {seconds:g} seconds") from error
        except aiohttp.ClientError as error:
            raise ServerLost(f"{failed}: {str(error) or type(error).__name__}") from error
        if status == 200:
            self._answers += 1
            return _parsed(text)
        cause = f"{status} {_message(text)}"
        if status in _BUSY:
            raise ServerLost(f"{failed}: {cause}")
        if hint := "Set VLLM_API_KEY" if status == 401 else _HINTS.get(route.partition("?")[0]):
            cause = f"{cause}. {hint}"
        raise RollforgeError(f"vLLM at {self.url} refused {route}: {cause}")


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text  # The adapter routes answer in plain text.


def _message(text: str) -> str:
    try:
        return str(json.loads(text)["error"]["message"])
    except (ValueError, KeyError, TypeError):
        return text.strip()[:200]
