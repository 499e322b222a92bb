"""Loads a model folder. Only safetensors are read, and no code from the folder is run."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
    BitsAndBytesConfig,
    GenerationConfig,
)

from components.common.errors import RollforgeError
from components.models.chat import PLAIN_TEMPLATE, Chat
from components.models.settings import Lora, ModelSettings
from components.models.tool_template import give_tools


def choose_device(settings: ModelSettings) -> torch.device:
    if settings.device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(settings.device)
    if device.type == "cuda" and (device.index or 0) >= (found := torch.cuda.device_count()):
        raise RollforgeError(f"model.device={settings.device}: torch sees {found} CUDA devices")
    return device


def choose_dtype(settings: ModelSettings, device: torch.device) -> torch.dtype:
    if settings.dtype == "auto":
        fast = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if fast else torch.float32
    return torch.bfloat16 if settings.dtype == "bfloat16" else torch.float32


def load_model(folder: Path, dtype: torch.dtype, **options: Any) -> Any:
    try:
        model, report = AutoModelForCausalLM.from_pretrained(
            folder,
            dtype=dtype,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
            **options,
        )
    except Exception as error:  # A damaged folder fails in as many ways as it has files.
        raise _unloadable(folder, "a causal language model", error) from error
    if missing := sorted(report["missing_keys"]):
        raise RollforgeError(f"{folder}: the weights lack {missing[0]}; is it a causal model?")
    # Dropout stays off unless a loss asks for it: the learner must see the policy that sampled.
    return model.eval()


def load_base(folder: Path, settings: ModelSettings) -> Any:
    """Loads the base model in the dtype and on the device that it is trained with."""
    device = choose_device(settings)
    dtype = choose_dtype(settings, device) if settings.lora else torch.float32
    if not settings.four_bit:
        return load_model(folder, dtype).to(device)
    if find_spec("bitsandbytes") is None:
        raise RollforgeError("model.four_bit needs bitsandbytes: pip install -e '.[four-bit]'")
    config = BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype
    )
    model = load_model(folder, dtype, quantization_config=config, device_map={"": device})
    # On some CPUs, a first pass with no gradient would repack the weights for inference only.
    for module in model.modules():
        if hasattr(module, "support_avx512bf16_for_cpu"):
            module.support_avx512bf16_for_cpu = False
    return model


def load_plain_base(folder: Path, settings: ModelSettings) -> Any:
    """Loads the base model on the CPU. A 4-bit base is dequantized, so it keeps its rounding."""
    if settings.four_bit:
        return load_base(folder, settings).dequantize().cpu()
    return load_model(folder, torch.float32)


def load_tokenizer(folder: Path, settings: ModelSettings) -> Any:
    try:
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    except Exception as error:
        raise _unloadable(folder, "a tokenizer", error) from error
    if not tokenizer.encode("Up", add_special_tokens=False):
        raise RollforgeError(f"{folder}: the tokenizer's files are missing")
    if settings.chat_template == "plain" or not tokenizer.chat_template:
        tokenizer.chat_template = PLAIN_TEMPLATE
    if settings.tools:
        give_tools(tokenizer)
    tokenizer.reserved_tokens = settings.reserved_tokens
    return tokenizer


def load_chat(folder: Path, settings: ModelSettings) -> Chat:
    """Builds the model's `Chat` without loading any weights."""
    try:
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        has_own = (folder / "generation_config.json").exists()
        generation = GenerationConfig.from_pretrained(folder) if has_own else None
    except Exception as error:
        raise _unloadable(folder, "a model's config", error) from error
    return Chat.for_configs(config, generation, load_tokenizer(folder, settings))


def add_adapter(model: Any, lora: Lora, seed: int) -> Any:
    targets = list(lora.targets) if lora.targets else "all-linear"
    config = LoraConfig(
        r=lora.rank, lora_alpha=lora.alpha, lora_dropout=lora.dropout, target_modules=targets
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        try:
            return get_peft_model(model, config).eval()
        except ValueError as error:
            raise RollforgeError(f"model.lora.targets={targets}: {error}") from error


def trainable(model: Any) -> dict[str, torch.nn.Parameter]:
    return {name: weight for name, weight in model.named_parameters() if weight.requires_grad}


def _unloadable(folder: Path, what: str, error: Exception) -> RollforgeError:
    cause = str(error).strip().split("\n")[0]
    return RollforgeError(f"{folder}: cannot load {what} from this folder: {cause}")
