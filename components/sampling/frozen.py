"""Asks a frozen local model yes/no questions, for judges."""

from functools import lru_cache

from components.common.interrupt import Interrupt
from components.common.messages import Message
from components.common.together import together
from components.models.settings import ModelSettings
from components.models.source import locate
from components.sampling.chat_models import SamplerChatModel
from components.sampling.endpoint import ContextFull
from components.sampling.loaded import LoadedModel
from components.sampling.local import TransformersSampler
from components.sampling.settings import SamplerSettings


def ask_model(
    settings: ModelSettings, chats: list[list[Message]], interrupt: Interrupt
) -> list[float | str]:
    """Returns the log-odds of "yes" after each chat, or an error message if it does not fit."""
    loaded, cache_tokens = _load(settings), SamplerSettings().cache_tokens
    # The cached model outlives this call's interrupt, so each call has a sampler of its own.
    sampler = TransformersSampler(loaded.policy, loaded.packed, cache_tokens, interrupt)
    model = SamplerChatModel(loaded.chat, sampler.serve({}), temperature=1.0, max_tokens=1)

    async def ask(messages: list[Message]) -> float | str:
        try:
            return await model.log_odds(messages)
        except ContextFull as error:
            return str(error)

    async def ask_all() -> list[float | str]:
        async with model:
            return await together(map(ask, chats))

    return interrupt.run(ask_all())


@lru_cache(maxsize=2)
def _load(settings: ModelSettings) -> LoadedModel:
    folder = locate(str(settings.path), settings.revision, "judge.model.path")[0]
    return LoadedModel.load_frozen(folder, settings, SamplerSettings(), Interrupt())
