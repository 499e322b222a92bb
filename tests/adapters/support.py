"""A model that follows a rule, and a way to run a real server on 127.0.0.1."""

import asyncio
import socket
from contextlib import contextmanager
from functools import partial

from components.agents.play import play_batch
from components.common.processes import start_program
from components.common.servers import Server
from components.common.targets import build
from components.common.user_code import PlayLimits
from components.types import POLICY, ChatModel, Reply


class Rule(ChatModel):
    """It replies with `rule(messages)`, which gives a text or a whole message."""

    def __init__(self, rule):
        super().__init__()
        self._rule = rule

    async def generate(self, query):
        said = self._rule(query.messages)
        return Reply(said if isinstance(said, dict) else {"role": "assistant", "content": said})


def playing(env, problems, rule, episodes=1, **limits):
    agent, models = build({"_target_": env.default_agent}), {POLICY: Rule(rule)}
    return play_batch(agent, env, problems, models, episodes, 0, limits=PlayLimits(**limits))


def play(*arguments, **options):
    return asyncio.run(playing(*arguments, **options))[0]


def shown(episode):
    return [message["content"] for message in episode.messages if message["role"] == "user"]


@contextmanager
def closed_port():
    """A port of ours that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@contextmanager
def serving(command, folder):
    """Runs `command` with a free port as its last argument, and yields its URL."""
    with closed_port() as port:
        start = partial(start_program, [*map(str, command), str(port)], {"PYTHONPATH": ""})

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with Server("the test's server", start, listens, folder / "server.log", 60) as server:
        server.wait()
        yield f"http://127.0.0.1:{port}"
