"""The settings of `flows.chat`."""

from pydantic import Field, NonNegativeFloat, PositiveInt

from components.models.settings import ModelSettings
from tasks.config.command import CommandConfig


class ChatConfig(CommandConfig):
    source: str  # The model to talk to: a run, a model's folder or Hub id, or a LoRA adapter.
    model: ModelSettings
    # Serves an endpoint on this port in place of the terminal. 0 takes any free port.
    port: int | None = Field(None, ge=0, le=65535)
    system: str | None = None  # The system prompt of a chat in the terminal.
    # The sampling temperature. A call of the endpoint may give its own.
    temperature: NonNegativeFloat = 0.7
    max_tokens: PositiveInt = 1024  # The longest reply.
