"""A local model that only answers yes/no questions, for judges."""

from functools import lru_cache

from components.common.interrupt import Interrupt
from components.common.messages import Message
from components.common.together import together
from components.models.chat import Chat
from components.models.loading import load_tokenizer
from components.models.policy import Policy
from components.models.settings import ModelSettings
from components.models.source import locate
from components.sampling.chat_models import SamplerChatModel
from components.sampling.contexts import why_not_packable
from components.sampling.endpoint import ContextFull
from components.sampling.local import TransformersSampler
from components.sampling.settings import SamplerSettings


def ask_model(
    model: ModelSettings, chats: list[list[Message]], interrupt: Interrupt
) -> list[float | str]:
    """The log-odds of yes after each chat, or why there are none."""
    policy, chat, packed = _load(model)
    engine = TransformersSampler(policy, packed, SamplerSettings().cache_tokens, interrupt)
    chat_model = SamplerChatModel(chat, engine.serve({}), temperature=1.0, max_tokens=1)

    async def ask(messages: list[Message]) -> float | str:
        try:
            return await chat_model.log_odds(messages)
        except ContextFull as error:
            return str(error)

    async def ask_all() -> list[float | str]:
        async with chat_model:
            return await together(map(ask, chats))

    return interrupt.run(ask_all())


@lru_cache(maxsize=2)
def _load(model: ModelSettings) -> tuple[Policy, Chat, bool]:
    folder = locate(str(model.path), model.revision, "judge.model.path")[0]
    policy = Policy.load_frozen(folder, model)
    chat = Chat.for_model(policy.model, load_tokenizer(folder, model))
    return policy, chat, why_not_packable(policy) is None
