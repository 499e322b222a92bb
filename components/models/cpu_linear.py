"""Runs frozen and LoRA linear layers through faster CPU kernels, with the same arithmetic.

torch multiplies fp32 matrices with MKL, which is slow on AMD's processors, and on the few rows of a
decoding step. It also ships oneDNN, which is fast in both cases, but uses it only for bf16.
"""

from functools import cache, partial
from typing import Any

import torch
from peft.tuners.lora import Linear as LoraLinear
from torch import Tensor
from torch.nn import functional

_SMALL = 2**21  # With fewer multiplications than this, calling oneDNN costs more than it saves.


def product(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Computes `functional.linear` for a 2-D input, without a gradient."""
    if len(rows) * weight.numel() < _SMALL or not _suits_onednn(rows):
        return functional.linear(rows, weight, bias)
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")


def linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Computes `functional.linear` on any device, through oneDNN where that applies."""
    if weight.requires_grad or rows.dtype != weight.dtype or not _suits_onednn(rows):
        return functional.linear(rows, weight, bias)
    flat = rows.flatten(0, -2)
    result = (_Frozen.apply if rows.requires_grad else product)(flat, weight, bias)
    return result.unflatten(0, rows.shape[:-1])


def accelerate(model: Any) -> None:
    """Patches the linear layers' `forward`. PEFT can still save, merge and disable its adapter."""
    head = model.get_output_embeddings()
    for module in model.modules():
        if type(module) is LoraLinear and type(module.base_layer) is torch.nn.Linear:
            module.forward = partial(_adapted, module)
        plain = type(module) is torch.nn.Linear and module is not head
        if plain and not module.weight.requires_grad and _suits_onednn(module.weight):
            module.weight.data = module.weight.T.contiguous().T  # oneDNN prefers this layout.
            module.forward = partial(_frozen, module)


def _frozen(module: Any, rows: Tensor) -> Tensor:
    return linear(rows, module.weight, module.bias)


def _adapted(module: Any, rows: Tensor) -> Tensor:
    base = module.base_layer
    if module.disable_adapters or module.merged:
        return base(rows)
    if module.training and isinstance(module.lora_dropout["default"], torch.nn.Dropout):
        return LoraLinear.forward(module, rows)
    weight = base.weight
    down, up = module.lora_A["default"].weight, module.lora_B["default"].weight
    flat, down, up = (tensor.to(weight.dtype) for tensor in (rows.flatten(0, -2), down, up))
    inputs = flat, weight, base.bias, down, up, module.scaling["default"]
    result = _Adapted.apply(*inputs) if torch.is_grad_enabled() else _with_adapter(*inputs)[0]
    return result.view(*rows.shape[:-1], -1)


def _with_adapter(
    rows: Tensor, weight: Tensor, bias: Tensor | None, down: Tensor, up: Tensor, scale: float
) -> tuple[Tensor, Tensor]:
    low = product(rows, down)
    return product(rows, weight, bias).addmm_(low, up.T, alpha=scale), low


class _Frozen(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(weight)
        return product(rows, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        return product(gradient, ctx.saved_tensors[0].T), None, None


class _Adapted(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        rows, weight, _, down, up, ctx.scale = inputs
        result, low = _with_adapter(*inputs)
        ctx.save_for_backward(rows, weight, down, up, low)
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        rows, weight, down, up, low = ctx.saved_tensors
        gradient = gradient.contiguous()
        of_rows, of_low = _with_adapter(gradient, weight.T, None, up.T, down.T, ctx.scale)
        of_down = product(ctx.scale * of_low.T, rows.T)
        of_up = product(ctx.scale * low.T, gradient.T).T
        return of_rows, None, None, of_down, of_up, None


def _suits_onednn(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype == torch.float32 and _has_onednn()


@cache
def _has_onednn() -> bool:
    """Checks for the private operator that torch.compile uses, which a new torch may remove."""
    x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return x86 and hasattr(torch.ops.mkldnn, "_linear_pointwise")
