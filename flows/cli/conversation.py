"""A conversation with a model in the terminal."""

import secrets
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

from components.common.interrupt import Interrupt, Interrupted, signal_handlers
from components.common.messages import Message
from components.sampling.endpoint import ContextFull
from components.types import ChatModel, Reply
from flows.cli import output

HELP = "End a line with \\ to add another. /clear starts over, Ctrl-C stops a reply, Ctrl-D leaves."


def converse(new_model: Callable[[], ChatModel], system: str | None, interrupt: Interrupt) -> None:
    """Replies go to the standard output. Thinking and notices go to the standard error."""
    opening: list[Message] = [{"role": "system", "content": system}] if system else []
    history: list[Message] = []
    if sys.stdin.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401  Importing it gives `input` line editing and history.
        output.say(HELP)
    while (text := _read_message()) is not None:
        if text.strip() == "/clear":
            history = []
        elif text.strip():
            asked = [*history, {"role": "user", "content": text}]
            if answered := _answer(new_model, opening, asked, interrupt):
                history = answered


def _read_message() -> str | None:
    """Returns None once the user has left."""
    lines: list[str] = []
    try:
        while (line := input(("... " if lines else ">>> ") * sys.stdin.isatty())).endswith("\\"):
            lines.append(line[:-1])
    except EOFError:
        return "\n".join(lines) if lines else None
    except KeyboardInterrupt:
        return None
    return "\n".join([*lines, line])


def _answer(
    new_model: Callable[[], ChatModel],
    opening: list[Message],
    chat: list[Message],
    interrupt: Interrupt,
) -> list[Message] | None:
    """Shows the reply and returns the chat with it, less any turns that no longer fit."""
    for start in range(0, len(chat), 2):
        try:
            reply = _sample(new_model(), [*opening, *chat[start:]], interrupt)
        except ContextFull as error:
            cause = error
            continue
        if reply is None:
            output.say("(stopped)")
            return None
        if start:
            output.say(f"(the context is full, so the oldest {start} messages were dropped)")
        _show(reply)
        return [*chat[start:], reply.message]
    output.say(f"That message is too long: {cause}. Send a shorter one")
    return None


def _sample(model: ChatModel, messages: list[Message], interrupt: Interrupt) -> Reply | None:
    """Returns None if Ctrl-C stopped it."""

    async def ask() -> Reply:
        async with model:
            own = model.for_attempt(group=0, seed=secrets.randbits(63))
            return await own.reply(messages, tools=[])  # With a list, thinking is parsed out.

    try:
        with signal_handlers(lambda number, _: interrupt.request(signal.Signals(number))):
            return interrupt.run(ask())
    except Interrupted as stop:
        if stop.received != signal.SIGINT:
            raise
        return None
    finally:
        interrupt.received = None


def _show(reply: Reply) -> None:
    if thinking := reply.message.get("reasoning_content"):
        output.stderr.print(f"thinking: {thinking.strip()}", style="dim", soft_wrap=True)
    print(reply.text, flush=True)
    if reply.truncated:
        output.say("(the reply was cut off, at max_tokens or at the end of the context)")
