"""A LoRA's frozen base in 4 bits (NF4), through bitsandbytes."""

from importlib.util import find_spec
from typing import Any

import torch
from transformers import BitsAndBytesConfig

from components.common.errors import RollforgeError


def four_bit_options(dtype: torch.dtype, device: torch.device) -> dict[str, Any]:
    """What `from_pretrained` needs to quantize each linear layer as it loads."""
    if find_spec("bitsandbytes") is None:
        raise RollforgeError("model.four_bit needs bitsandbytes: pip install -e '.[four-bit]'")
    config = BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype
    )
    return {"quantization_config": config, "device_map": {"": device}}


def keep_trainable(model: Any) -> Any:
    """On some CPUs, a first pass with no gradient would repack the weights for inference alone."""
    for module in model.modules():
        if hasattr(module, "support_avx512bf16_for_cpu"):
            module.support_avx512bf16_for_cpu = False
    return model
