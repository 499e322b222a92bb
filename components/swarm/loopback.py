"""The endpoint of agents that run in this process. One server on 127.0.0.1 serves them all."""

import asyncio
import contextvars
import secrets
import threading
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cache

from components.common.seeds import derive_seed
from components.sampling.endpoint import ContextFull
from components.swarm.api import Answerer, HasLeft, HttpThread, openai_app, run_in
from components.swarm.calls import CONTEXT_FULL, Answer, Call, answer
from components.swarm.pool import SwarmSettings
from components.swarm.wire import Refused, wrong_key
from components.types import POLICY, ChatModel


@dataclass(frozen=True)
class Endpoint:
    """What a client of OpenAI's API needs. The key belongs to one episode, and dies with it."""

    base_url: str
    api_key: str = field(repr=False)
    model: str


class Session:
    """The calls of one episode. They are sampled in the event loop that this was made in."""

    def __init__(self, model: ChatModel, max_calls: int) -> None:
        self.endpoint = Endpoint(f"{_url()}/v1", f"sk-{secrets.token_urlsafe(32)}", POLICY)
        self.context_full: ContextFull | None = None  # Set while the latest call was too long.
        self._model, self._max_calls = model, max_calls
        self._loop, self._context = asyncio.get_running_loop(), contextvars.copy_context()
        # The model's error, if it fails. The agent must not be able to catch that and carry on.
        self.fault: asyncio.Future[Exception] = self._loop.create_future()
        self._asked: Counter[int] = Counter()
        self._answers: dict[tuple[int, int], Answer] = {}
        self._unseen: set[str] = set()  # The ids of the calls whose callers left too soon.
        self._sampling: set[asyncio.Task[Answer]] = set()
        self._is_open = True

    def answers(self) -> list[Answer]:
        """Calls that were made at once are ordered by their seeds, and not by their timing."""
        return [own for _, own in sorted(self._answers.items()) if own.call.id not in self._unseen]

    async def answer(self, call: Call, has_left: HasLeft) -> Answer:
        """This runs in the HTTP thread."""
        # The episode's context tells the sampler whose request this is.
        outcome = self._context.copy().run(run_in, self._loop, self._sample(call))
        await asyncio.wait([outcome])
        if outcome.cancelled():
            raise wrong_key()
        if await has_left():
            self._unseen.add(call.id)
        return outcome.result()

    async def close(self) -> None:
        self._is_open = False
        for task in self._sampling:
            task.cancel()
        await asyncio.gather(*self._sampling, return_exceptions=True)

    async def _sample(self, call: Call) -> Answer:
        if not self._is_open:
            raise wrong_key()
        if self._asked.total() >= self._max_calls:
            raise Refused(400, "too_many_calls", "this episode has made agent.max_calls calls")
        self._asked[content := call.content_seed()] += 1
        seed = derive_seed(self._model.seed, content, self._asked[content])
        place, self.context_full = (len(self._answers), seed), None
        task = asyncio.create_task(answer(self._model, call, self.answers(), seed))
        self._sampling.add(task)
        try:
            self._answers[place] = await task
            return self._answers[place]
        except Refused as refusal:
            if refusal.code == CONTEXT_FULL:
                self.context_full = ContextFull(str(refusal.__cause__))
            raise
        except Exception as error:
            if not self.fault.done():
                self.fault.set_result(error)
            raise Refused(503, "sampler_gone", "the sampler has stopped") from error
        finally:
            self._sampling.discard(task)


_sessions: dict[str, Session] = {}  # By key. Threads share it, and each use is one atomic call.
_starting = threading.Lock()


@asynccontextmanager
async def serving(model: ChatModel, max_calls: int) -> AsyncIterator[Session]:
    session = Session(model, max_calls)
    _sessions[session.endpoint.api_key] = session
    try:
        yield session
    finally:
        del _sessions[session.endpoint.api_key]
        await session.close()


def _answerer_of(key: str) -> Answerer:
    if (session := _sessions.get(key)) is None:
        raise wrong_key()
    return session.answer


def _url() -> str:
    with _starting:
        return _start_server()


@cache
def _start_server() -> str:
    """The server lasts as long as the process, so an agent may keep a client for its URL."""
    http = HttpThread("127.0.0.1", 0)
    app = openai_app(POLICY, _answerer_of, SwarmSettings().max_body_bytes)
    # Agents make a client for each episode and seldom close it, so open sockets would pile up.
    http.start(app, headers=[("Connection", "close")])
    return http.url
