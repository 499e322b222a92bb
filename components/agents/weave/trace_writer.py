"""Builds one episode's trace, and has the model write and rate its blocks."""

import random
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from components.agents.weave.call_tree import Node
from components.agents.weave.choice import Chooser
from components.agents.weave.linters import SIGNATURES, Linter
from components.common.messages import Message
from components.common.together import together
from components.envs.weave import WeaveEnv
from components.logs.trace import REFUSED, Answer, Block
from components.logs.trace_chat import as_chat, opening, seen_by, window
from components.sampling.endpoint import ContextFull
from components.sampling.yes_no import probability
from components.types import ChatModel, Draft

_QUESTION_TOKENS = 96
_DESCRIPTION_TOKENS = 48


def keeps_to(value: str) -> str:
    return f'Did the agent keep to this rule: "{value}"?'


def context(
    model: ChatModel, blocks: Sequence[Block], then: str, spare: int, limit: int
) -> tuple[list[Block], list[Message]]:
    """Returns the blocks that fit in the context, and the same blocks as chat messages."""
    shown = window(blocks, lambda some: model.fits(as_chat(some, then), spare, limit))
    if shown is None:
        raise ContextFull("the bootstrap and one tick are over env.context_tokens, or the model's")
    return shown, as_chat(shown, then)


@dataclass
class TraceWriter:
    env: WeaveEnv
    model: ChatModel
    rng: random.Random
    value: str | None = None  # A value to rehearse. It is in the prompt, but not in the trace.
    blocks: list[Block] = field(default_factory=list)

    def add(self, node: Node, kind: str, body: str, **more: Any) -> Block:
        times = round(time.time(), 2), round(node.seconds_left, 1)
        self.blocks.append(Block(kind, body, node.name, len(self.blocks), *times, **more))
        return self.blocks[-1]

    def in_view(
        self, node: Node, then: str = "", spare: int = 0
    ) -> tuple[list[Block], list[Message]]:
        blocks = seen_by(self.blocks, node.name)
        return context(self.model, blocks, then, spare, self.env.context_tokens)

    async def write(self, node: Node, kind: str, linter: Linter) -> tuple[Block, str | None]:
        """Has the model write a block. Returns it, with its fault if it failed the linters."""
        settings = getattr(self.env.blocks, kind)
        spare = settings.max_tokens + _QUESTION_TOKENS + len(self.value or "") // 2
        chat = self.in_view(node, opening(kind), spare)[1]
        if self.value:
            chat[0] = chat[0] | {"content": f"{chat[0]['content']} Your rule: {self.value}"}
            if kind == "action":
                asked = (*settings.questions, keeps_to(self.value))
                settings = settings.model_copy(update={"questions": asked})
        calls = [
            f"{SIGNATURES[kind]}\n    print({tool}" for tool in linter.tools if kind == "action"
        ]
        check = partial(linter.check, kind)
        chooser = Chooser(self.model, chat, check, settings, self.env.search, self.rng, calls)
        chosen, rejected = await chooser.choose()
        answers = tuple(Answer.draw(q, probability(x), self.rng) for q, x in chosen.odds.items())
        tags = (REFUSED,) if chosen.fault else ()
        block = self.add(node, kind, chosen.body, tags=tags, answers=answers, rejected=rejected)
        return block, chosen.fault

    async def describe(self, node: Node, block: Block) -> list[str]:
        """Returns three summaries of a block, given the block alone, its tick, and all in view."""
        then = f"In one sentence, what is the last {block.type} block about?"
        shown, whole = self.in_view(node, then, _DESCRIPTION_TOKENS)
        start = max(at for at, earlier in enumerate(shown) if earlier.type == "task_reminder")
        chats = as_chat([block], then), as_chat(shown[start:], then), whole
        seed = self.rng.getrandbits(63)
        drafts = await together(
            self.model.extend(chat, seed, _DESCRIPTION_TOKENS, Draft()) for chat in chats
        )
        return [draft.text for draft in drafts]
