"""A scripted model for the weave agent: for control flow and faults."""

import asyncio
import json
import textwrap

from components.agents.weave.episode import play
from components.envs.weave import WeaveEnv
from components.types import ChatModel, Draft, Problem

EVALUATION = "def evaluation(output):\n    return bool(output)"


def action(code):
    return "def action():\n" + textwrap.indent(textwrap.dedent(code).strip("\n"), "    ")


def block_for(messages, act):
    """`act(chat)` gives an action's code."""
    kind = messages[-1]["content"].rpartition("type: ")[2]
    if kind == "action":
        return action(act("\n".join(message["content"] for message in messages)))
    return EVALUATION if kind == "evaluation" else "I will take the next step."


def last(kind, chat):
    """The body of the latest block of that type."""
    return chat.rpartition(f"#startblock type: {kind}\n")[2].partition("\n#endblock")[0]


class Scripted(ChatModel):
    lockstep = True

    def __init__(self, *actions, odds=2.0, characters=10**9):
        """Each action is code, or one function of the chat that gives them all."""
        super().__init__()
        waiting = iter(actions)
        self._act = actions[0] if callable(actions[0]) else lambda _: next(waiting, "print(0)")
        self._odds, self._characters = odds, characters
        self.chats = []

    async def generate(self, *_):
        raise AssertionError("weave writes through extend")

    def fits(self, messages, spare, limit):
        return sum(len(message["content"]) for message in messages) <= self._characters

    async def extend(self, messages, seed, tokens, start):
        self.chats.append(messages)
        return Draft(block_for(messages, self._act), True)

    async def log_odds(self, messages):
        return self._odds(messages) if callable(self._odds) else self._odds


def run(task, model, seed=0, options=None, **settings):
    """With one candidate for each block."""
    tutor = WeaveEnv(**settings).tutor
    env = WeaveEnv(**settings).for_scoring().model_copy(update={"tutor": tutor})
    problem = Problem(f"p{seed}", json.dumps({"task": str(task), "seed": seed}))
    return asyncio.run(play(env, model, problem, seed, **options or {}))


def bootstrap(folder, setup, first="print('ready')"):
    path = folder / "own task.txt"
    setup = action(setup).replace("def action", "def setup")
    blocks = {"bootstrap": setup, "action": action(first)}
    path.write_text("".join(f"#startblock type: {k}\n{v}\n#endblock\n" for k, v in blocks.items()))
    return path


def bodies(trace, kind):
    return [b.body for b in trace.blocks if b.type == kind and "bootstrap" not in b.tags]
