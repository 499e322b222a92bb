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
from components.sampling.contexts import why_not_packable
from components.sampling.endpoint import ContextFull
from components.sampling.local import TransformersSampler
from components.sampling.settings import SamplerSettings
from components.sampling.voices import SamplerVoice


def ask_model(
    model: ModelSettings, chats: list[list[Message]], interrupt: Interrupt
) -> list[float | str]:
    """The log-odds of yes after each chat, or why there are none."""
    policy, chat, packed = _load(model)
    engine = TransformersSampler(policy, packed, SamplerSettings().cache_tokens, interrupt)

    async def ask(messages: list[Message]) -> float | str:
        try:
            return await SamplerVoice(chat, engine).log_odds(messages)
        except ContextFull as error:
            return str(error)

    return interrupt.run(together(map(ask, chats)))


@lru_cache(maxsize=2)
def _load(model: ModelSettings) -> tuple[Policy, Chat, bool]:
    folder = locate(str(model.path), model.revision, "judge.model.path")[0]
    policy = Policy.load_frozen(folder, model)
    chat = Chat.for_model(policy.model, load_tokenizer(folder, model))
    return policy, chat, why_not_packable(policy) is None
