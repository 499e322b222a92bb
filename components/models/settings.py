"""Which model is trained, and how it is held in memory."""

import json
from typing import ClassVar, Literal, Self

from pydantic import Field, JsonValue, PositiveFloat, PositiveInt, model_validator

from components.common.settings import Settings

# transformers takes these as options of its own, so they cannot be arguments of a chat template.
OURS_TO_SET = frozenset(
    {"messages", "conversation", "conversations", "tools", "chat_template", "add_generation_prompt"}
    | {"continue_final_message", "tokenize", "return_dict", "return_assistant_tokens_mask"}
)


ALL_LINEAR = ("all-linear",)  # As `Lora.targets`: PEFT's choice, with routers and routed experts.


class Lora(Settings):
    rank: PositiveInt = 16  # The LoRA's rank.
    alpha: PositiveFloat = 32  # The LoRA's alpha.
    # The LoRA's dropout. Of our losses, only SFT applies it (see `Loss.uses_dropout`).
    dropout: float = Field(0.0, ge=0, lt=1)
    # The names of the modules to adapt. None adapts the text model's linear layers, but no router
    # and no routed expert.
    targets: tuple[str, ...] | None = Field(None, min_length=1)


class Scratch(Settings):
    """The shape of a Llama with a byte-level tokenizer, built from the run's seed."""

    layers: PositiveInt = 3  # The number of layers.
    width: PositiveInt = 64  # The hidden size.
    heads: PositiveInt = 8  # The number of attention heads.

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.width % (2 * self.heads):
            raise ValueError(f"width must be a multiple of twice the heads, {2 * self.heads}")
        return self


class ModelSettings(Settings):
    # A cache key names the base model by its contents, whatever its path.
    not_in_cache_key: ClassVar[tuple[str, ...]] = ("path", "revision", "scratch", "device")

    # A model or a LoRA adapter in safetensors, as a Hub id or a folder. It overrides
    # `model.scratch`.
    path: str | None = Field(None, min_length=1)
    revision: str | None = None  # The branch, tag or commit of a Hub model.
    # Builds a small Llama with random weights, as `model=tiny` does.
    scratch: Scratch | None = None
    lora: Lora | None = None  # The LoRA to train. None trains all weights.
    # Holds the frozen base under a LoRA in NF4. It needs the `four-bit` extra.
    four_bit: bool = False
    # The model's own template, or `plain`, which has no role markers and so fewer tokens. The
    # export keeps it. Naming another model resets it to `model`.
    chat_template: Literal["model", "plain"] = "model"
    # Arguments of the chat template, such as `{enable_thinking:false}`.
    chat_template_kwargs: dict[str, JsonValue] = Field({})
    # Makes the chat template render tools. Tool tasks and logs turn it on by themselves.
    tools: bool = False
    # Three unused special tokens, which then stand for weave's markers.
    reserved_tokens: tuple[str, str, str] | None = None
    # `auto`, `cpu`, `cuda`, `cuda:N` or `mps`. `auto` takes the first CUDA GPU, or else the CPU.
    device: str = Field("auto", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")
    # The dtype to compute in. `auto` is bf16 on a GPU that has it, and otherwise fp32.
    dtype: Literal["auto", "float32", "bfloat16"] = "auto"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.path is None and self.scratch is None:
            raise ValueError("set model.path to a Hub id or a folder")
        if self.four_bit and self.lora is None:
            raise ValueError("model.four_bit needs model.lora: 4-bit weights cannot be trained")
        for key in self.chat_template_kwargs.keys() & OURS_TO_SET:
            raise ValueError(f"model.chat_template_kwargs.{key} is set for each chat; leave it out")
        return self

    def __hash__(self) -> int:
        """Loaded models are cached by their settings, and pydantic cannot hash a dictionary."""
        return hash(json.dumps(self.model_dump(mode="json"), sort_keys=True))
