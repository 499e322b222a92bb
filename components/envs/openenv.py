"""An adapter for an OpenEnv server. It speaks the protocol itself, and never imports openenv.

The server's POST /reset and /step build a new env for each request, and so keep no state. Each
episode therefore has a WebSocket session of its own, at /ws.
"""

import json
import random
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from typing import Any, ClassVar

import httpx
from pydantic import Field, PositiveInt

from components.common.errors import RollforgeError
from components.common.settings import suggest
from components.envs.base import Env, Step
from components.envs.libraries import blamed_on, require
from components.types import Problem

_CONNECTING_SECONDS = 30
_CLOSING_SECONDS = 2
_NEVER_SHOWN = ("metadata", "reward", "done")  # Metadata is often where an env keeps its answer.


class OpenEnv(Env):
    """A problem is a seed for `reset`."""

    metric: ClassVar[str] = "reward"

    # The server's base URL. No proxy is used and no key is sent.
    url: str = Field(pattern=r"^https?://")
    # How many episodes are open at once. Set it to the server's `max_concurrent_envs`, which is
    # also 1 by default.
    sessions: PositiveInt = 1
    # Further arguments of the server's `reset`, beside the problem's `seed`.
    options: dict[str, Any] = Field({})
    # The fields to show, as in `[question]`. None shows all but `metadata`, so set it if a field
    # gives the answer away.
    observation: tuple[str, ...] | None = Field(None, min_length=1)
    # The only replies that the model may give. None allows free text.
    actions: tuple[str, ...] | None = Field(None, min_length=1)
    system_prompt: str = ""  # If set, it replaces the adapter's own instructions.
    invalid_penalty: float = 0.1  # The penalty for a reply that does not fit the action's schema.
    max_turns: PositiveInt = 20

    def instructions(self) -> str:
        if self.system_prompt or self.reply_field:
            return self.system_prompt
        return f"Reply with one JSON object that fits this schema: {json.dumps(self._action)}"

    def choices(self) -> tuple[str, ...] | None:
        return self.actions

    def max_concurrent(self) -> int:
        return self.sessions

    def draw(self, rng: random.Random) -> Problem:
        seed = str(rng.getrandbits(31))
        return Problem(f"seed-{seed}", seed)

    def start(self, problem: Problem) -> "OpenEnvGame":
        return OpenEnvGame(self, int(problem.text))

    def check_ready(self) -> None:
        _client()
        schemas = (self._schemas.get(key) or {} for key in ("observation", "reset_observation"))
        known = {name for schema in schemas for name in schema.get("properties", ())}
        for name in set(self.observation or ()) - known:
            raise RollforgeError(f"env.observation: no field is {name}; {suggest(name, known)}")

    def warnings(self) -> list[str]:
        openings, found = set(), []
        for _ in range(3):
            with blamed_on(f"env.url={self.url}"), closing(OpenEnvGame(self, seed=0)) as game:
                openings.add(game.observe())
        if len(openings) > 1:
            found.append(
                f"{self.url} opens differently for one seed, so a group's episodes do not play one "
                "problem. Make its reset use `seed`, or leave what varies out of env.observation"
            )
        if self.sessions == 1:
            found.append("episodes are played one at a time; raise env.sessions if the server can")
        return found

    @cached_property
    def reply_field(self) -> str | None:
        """The action's field that a reply fills in. If None, a reply is a whole action in JSON."""
        fields = self._action["properties"]
        needed = self._action.get("required") or list(fields)
        if len(needed) != 1 or fields[needed[0]].get("type") in ("array", "object"):
            return None
        return str(needed[0])

    @cached_property
    def _action(self) -> dict[str, Any]:
        schema = self._schemas["action"]
        fields = {k: v for k, v in schema.get("properties", {}).items() if k != "metadata"}
        return {**schema, "properties": fields}

    @cached_property
    def _schemas(self) -> dict[str, Any]:
        url = f"{self.url.rstrip('/')}/schema"
        with blamed_on(f"env.url={self.url}: no OpenEnv server answers there"):
            response = httpx.get(url, timeout=_CONNECTING_SECONDS, trust_env=False)
            if not response.is_success:
                raise ConnectionError(f"GET /schema gave status {response.status_code}")
            schemas = response.json()
            return {"action": schemas["action"], **schemas}


class InvalidMessage(Exception):
    """The server refused a message because it does not fit its schema."""


class OpenEnvGame:
    def __init__(self, settings: OpenEnv, seed: int) -> None:
        self._settings, self._return, self._open = settings, 0.0, ExitStack()
        # This client answers the server's pings from a thread, even while a model is sampling.
        self._socket = self._open.enter_context(
            _client().connect(
                f"ws{settings.url.removeprefix('http').rstrip('/')}/ws",
                open_timeout=_CONNECTING_SECONDS,
                close_timeout=_CLOSING_SECONDS,
                ping_interval=None,  # A hang is for rollout.timeout_seconds to find.
                max_size=None,
                proxy=None,
            )
        )
        try:
            self._seen = self._ask("reset", settings.options | {"seed": seed})["observation"]
        except BaseException:
            self.close()
            raise

    def observe(self) -> str:
        names = self._settings.observation or [n for n in self._seen if n not in _NEVER_SHOWN]
        shown = {name: _text(self._seen[name]) for name in names if name in self._seen}
        lines = shown.values() if len(names) == 1 else map(": ".join, shown.items())
        return "\n".join(lines)

    def act(self, reply: str) -> Step:
        said, field = reply.rpartition("</think>")[2].strip(), self._settings.reply_field
        try:
            result = self._ask("step", {field: said} if field else _json_object(said))
        except InvalidMessage:
            return Step(-self._settings.invalid_penalty, done=False, valid=False)
        self._seen, reward = result["observation"], float(result["reward"] or 0)
        self._return += reward
        return Step(reward, result["done"], success=result["done"] and self._return > 0)

    def close(self) -> None:
        """The server frees the session before it hangs up, so waiting leaves room for the next."""
        with self._open, suppress(Exception):
            self._socket.send(json.dumps({"type": "close"}))
            self._socket.recv(_CLOSING_SECONDS)

    def _ask(self, kind: str, data: dict[str, Any]) -> Any:
        # A server that is full says so and hangs up at once. Its message can still be read.
        with suppress(_client("exceptions").ConnectionClosed):
            self._socket.send(json.dumps({"type": kind, "data": data}))
        answer = json.loads(self._socket.recv())
        data = answer["data"]
        if answer["type"] != "error":
            return data
        if data["code"] == "VALIDATION_ERROR":
            raise InvalidMessage(f"the server refused the {kind}: {data.get('errors')}")
        if data["code"] == "CAPACITY_REACHED":
            raise ConnectionError(
                f"all {data['max_sessions']} of the server's sessions are in use; lower "
                f"env.sessions={self._settings.sessions}, or raise its max_concurrent_envs"
            )
        raise RuntimeError(f"the server's {kind} failed: {data['message']}")


def _json_object(reply: str) -> dict[str, Any]:
    """Reads the object that starts at the first brace, so prose or a code fence may surround it."""
    try:
        action: dict[str, Any] = json.JSONDecoder().raw_decode(reply, reply.index("{"))[0]
    except (ValueError, RecursionError) as error:
        raise InvalidMessage from error
    return action


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _client(module: str = "sync.client") -> Any:
    return require(f"websockets.{module}", "openenv", "env=openenv")
