"""Converts a weave trace to the chat that the model sees and is trained on.

The model's blocks and the `#q:` answers become assistant messages, and the rest become user
messages. Block headers are left out, because their digits would be half of the tokens and differ in
every run.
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
# This matches the start of the special tokens that common chat templates put between turns.
_TURN_TOKEN = re.compile(r"<(?=[|｜]|/?s>|(?:start|end)_of_turn>|[be]os>)|\[(?=/?INST\])")  # noqa: RUF001


def quoted(text: str) -> str:
    """Escapes markers and special tokens in text from a tool or the model."""
    return _TURN_TOKEN.sub(r"\g<0>\\", escape(text))


def seen_by(blocks: Sequence[Block], subagent: str) -> list[Block]:
    """Returns the bootstrap (the worked example that opens a trace) and the subagent's blocks."""
    return [b for b in blocks if b.subagent == subagent or _is_bootstrap(b)]


def window(blocks: Sequence[Block], fits: Callable[[list[Block]], bool]) -> list[Block] | None:
    """Returns the bootstrap and the latest ticks that fit, or None if not even one tick does."""
    pinned = [block for block in blocks if _is_bootstrap(block)]
    rest = [block for block in blocks if not _is_bootstrap(block)]
    starts = [at for at, block in enumerate(rest) if block.type == "task_reminder" and at]
    return next(filter(fits, (pinned + rest[start:] for start in [0, *starts])), None)


def as_chat(blocks: Sequence[Block], then: str = "", weight: float = 1.0) -> list[Message]:
    """Builds the chat, ending with the user text `then`. Blocks that failed get weight 0."""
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
    """Builds a user message, flagged to say that the markers which start its lines are genuine."""
    return {"role": "user", "content": text, "framed": True}


def episodes(trace: Trace, weight: float = 1.0) -> list[Trajectory]:
    """Returns a trajectory for the main agent, and then one for each subagent."""
    names = dict.fromkeys(sorted((b.subagent for b in trace.blocks), key=lambda n: n != MAIN))
    return [_log(trace, n, as_chat(seen_by(trace.blocks, n), weight=weight)) for n in names]


def pairs(trace: Trace, kinds: Sequence[str] = WRITTEN) -> Iterator[Trajectory]:
    """Yields a preference pair for each block that did not fail, against its worst candidate."""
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
    """Builds one agent's trajectory. A subagent does not inherit the main agent's reward."""
    facts = dict(trace.facts)
    rewards = facts.pop("subagent_rewards", None)
    if subagent != MAIN:
        facts["reward"] = rewards.get(subagent) if isinstance(rewards, dict) else None
        facts |= {"subagent": subagent, "scores": None, "problem_map": None}
        facts["id"] = facts.get("id") and f"{facts['id']}/{subagent}"
    return read_record(facts | {"messages": messages})[0]


def _is_bootstrap(block: Block) -> bool:
    return BOOTSTRAP in block.tags and block.subagent == MAIN
