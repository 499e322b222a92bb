"""A trace as the chat that a model sees, and is trained on.

The model's blocks and the `#q:` answers are the assistant's messages, and the rest is the user's.
Headers are left out: their digits would be half of the tokens, and differ in every run.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from components.common.messages import Message
from components.logs.formats import read_record
from components.logs.trace import BOOTSTRAP, MAIN, WRITTEN, Block, Trace, escape
from components.logs.trajectory import Trajectory

SYSTEM = (
    "You work on a task in ticks. Write the body of each block that is opened. An action is one "
    "Python function that calls the tools. Answer a question with Yes or No."
)
# What the common chat templates end a turn with.
_TURN_TOKEN = re.compile(r"<(?=[|｜]|/?s>|(?:start|end)_of_turn>|[be]os>)|\[(?=/?INST\])")  # noqa: RUF001


def quoted(text: str) -> str:
    """Text that is not the framework's, as a model is shown it."""
    return _TURN_TOKEN.sub(r"\g<0>\\", escape(text))


def seen_by(blocks: Sequence[Block], subagent: str) -> list[Block]:
    """Its own blocks, after the bootstrap."""
    return [b for b in blocks if b.subagent == subagent or _is_bootstrap(b)]


def window(blocks: Sequence[Block], fits: Callable[[list[Block]], bool]) -> list[Block] | None:
    """The bootstrap and as many of the latest ticks as fit. None if not even the last does."""
    pinned = [block for block in blocks if _is_bootstrap(block)]
    rest = [block for block in blocks if not _is_bootstrap(block)]
    starts = [at for at, block in enumerate(rest) if block.type == "task_reminder" and at]
    return next(filter(fits, (pinned + rest[start:] for start in [0, *starts])), None)


def as_chat(blocks: Sequence[Block], then: str = "", weight: float = 1.0) -> list[Message]:
    """`then` is what the framework says last. Blocks that failed are not trained on."""
    messages: list[Message] = [{"role": "system", "content": SYSTEM}]
    said: list[str] = []

    def reply(text: str, block: Block, own: float) -> None:
        messages.append(framed("\n".join(said)))
        said.clear()
        extra = {"pinned": True, "weight": 0.0} if _is_bootstrap(block) else {"weight": own}
        messages.append({"role": "assistant", "content": text, **extra})

    for block in blocks:
        said.append(opening(block.type))
        if block.type in WRITTEN:
            reply(quoted(block.body), block, 0.0 if block.failed else weight)
        else:
            said.append(quoted(block.body))
        for answer in block.answers:
            said.append(asking(answer.question))
            reply(str(answer), block, weight)
        said.append("#endblock")
    return [*messages, framed("\n".join([*said, then]).rstrip())]


def opening(kind: str) -> str:
    return f"#startblock type: {kind}"


def asking(question: str) -> str:
    return f"#q: {quoted(question)}"


def framed(text: str) -> Message:
    """Each marker at the start of one of its lines is the framework's own."""
    return {"role": "user", "content": text, "framed": True}


def episodes(trace: Trace, weight: float = 1.0) -> list[Trajectory]:
    """A log for each agent of the call tree, the main one first."""
    names = dict.fromkeys(sorted((b.subagent for b in trace.blocks), key=lambda n: n != MAIN))
    return [_log(trace, n, as_chat(seen_by(trace.blocks, n), weight=weight)) for n in names]


def pairs(trace: Trace, kinds: Sequence[str] = WRITTEN) -> Iterator[Trajectory]:
    """Each block that did not fail, against the worst candidate that it was chosen over."""
    for at, block in enumerate(trace.blocks):
        if block.rejected and not block.failed and block.type in kinds:
            before = seen_by(trace.blocks[:at], block.subagent)
            context = as_chat(before, opening(block.type), weight=0.0)
            chosen, rejected = (
                [*context, {"role": "assistant", "content": quoted(text)}]
                for text in (block.body, block.rejected[0])
            )
            log = _log(trace, block.subagent, chosen)
            yield replace(log, id=log.id and f"{log.id}/{block.index}", rejected=rejected)


def _log(trace: Trace, subagent: str, messages: list[Message]) -> Trajectory:
    """A subagent has a reward of its own, or none."""
    facts = dict(trace.facts)
    rewards = facts.pop("subagent_rewards", None)
    if subagent != MAIN:
        facts["reward"] = rewards.get(subagent) if isinstance(rewards, dict) else None
        facts |= {"subagent": subagent, "scores": None, "problem_map": None}
        facts["id"] = facts.get("id") and f"{facts['id']}/{subagent}"
    return read_record(facts | {"messages": messages})[0]


def _is_bootstrap(block: Block) -> bool:
    return BOOTSTRAP in block.tags and block.subagent == MAIN
