"""Advice for an agent whose ticks keep going badly: from a stronger model, then from the user."""

import logging
import sys
import threading

from components.common.messages import Message, text_of
from components.envs.weave.settings import TutorSettings
from components.logs.trace_chat import framed
from components.sampling.endpoint import Endpoint, EndpointError
from components.sampling.endpoint_model import EndpointChatModel
from components.types import Draft

log = logging.getLogger(__name__)

_QUESTION = "The last ticks went badly. As a tutor, say in two sentences what to do next."
_ADVICE_TOKENS = 256
_terminal = threading.Lock()


class Tutor:
    """Counts one agent's poor ticks. A good tick resets the count."""

    def __init__(self, settings: TutorSettings) -> None:
        self._settings = settings
        self._poor = 0

    def observe(self, good: bool) -> None:
        self._poor = 0 if good else self._poor + 1

    @property
    def is_due(self) -> bool:
        settings = self._settings
        has_help = bool(settings.endpoint or settings.ask_user)
        return has_help and self._poor > 0 and self._poor % settings.patience == 0

    async def advise(self, chat: list[Message]) -> str:
        """Returns the advice, or an empty string if nobody gave any."""
        settings, advice = self._settings, ""
        users_turn = settings.ask_user and sys.stdin.isatty()
        if settings.endpoint and not (users_turn and self._poor > settings.patience):
            asked = [*chat[:-1], framed(f"{text_of(chat[-1])}\n{_QUESTION}")]
            try:
                async with EndpointChatModel(Endpoint(settings.endpoint), temperature=0) as model:
                    advice = (await model.extend(asked, 0, _ADVICE_TOKENS, Draft())).text
            except EndpointError as error:
                log.warning("the tutor at %s gave no advice: %s", settings.endpoint.url, error)
        return (advice or (_ask_user(chat) if users_turn else "")).strip()


def _ask_user(chat: list[Message]) -> str:
    recent = "\n".join(map(text_of, chat[-6:]))
    shown = "".join(c if c.isprintable() or c == "\n" else "?" for c in recent)
    with _terminal:
        print(f"{shown}\nThe agent is stuck. Your advice, or Enter for none:", file=sys.stderr)
        return sys.stdin.readline().encode(errors="replace").decode()
