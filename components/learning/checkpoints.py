"""Saves and loads the trainable weights and the optimizer's state, as safetensors."""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, distributed
from torch.distributed.tensor import DTensor, distribute_tensor

from components.common.errors import RollforgeError
from components.learning.memory import OffloadedAdamW

Weights = dict[str, torch.nn.Parameter]


def save_weights(folder: Path, weights: Weights) -> None:
    _write(weights, folder / "weights.safetensors")


@torch.no_grad()
def load_weights(folder: Path, weights: Weights) -> None:
    saved = load_file(folder / "weights.safetensors")
    if {n: t.shape for n, t in saved.items()} != {n: w.shape for n, w in weights.items()}:
        raise RollforgeError(f"{folder}: this checkpoint belongs to another model or model.lora")
    for name, weight in weights.items():
        weight.copy_(_sharded_like(weight, saved[name]))


def save_optimizer(folder: Path, weights: Weights, optimizer: torch.optim.Optimizer) -> None:
    state = {
        f"{name}/{part}": value
        for name, weight in weights.items()
        for part, value in optimizer.state.get(weight, {}).items()
    }
    _write(state, folder / "optimizer.safetensors")


def load_optimizer(folder: Path, weights: Weights, optimizer: torch.optim.Optimizer) -> None:
    """Loads the moments and step counts. Settings such as the weight decay stay as they are."""
    optimizer.state.clear()
    for key, value in load_file(folder / "optimizer.safetensors").items():
        name, _, part = key.rpartition("/")
        weight = weights[name]
        device = "cpu" if isinstance(optimizer, OffloadedAdamW) else weight.device
        optimizer.state[weight][part] = _sharded_like(weight, value.to(device, copy=True))


def unsharded(tensor: Tensor) -> Tensor:
    """Gathers a tensor that FSDP has sharded. Every process must call this at the same point."""
    return tensor.full_tensor() if isinstance(tensor, DTensor) else tensor


def _sharded_like(weight: Tensor, value: Tensor) -> Tensor:
    """Returns this process's shard of `value` if `weight` is sharded, and otherwise all of it."""
    if not isinstance(weight, DTensor) or value.shape != weight.shape:
        return value
    return distribute_tensor(value, weight.device_mesh, weight.placements, src_data_rank=None)


def _write(tensors: Mapping[str, Tensor], file: Path) -> None:
    """Shards are merged here, so a checkpoint does not depend on how many processes wrote it."""
    writes = not distributed.is_initialized() or distributed.get_rank() == 0
    gathered = ((name, unsharded(tensor.detach())) for name, tensor in tensors.items())
    on_cpu = {name: tensor.cpu().contiguous() for name, tensor in gathered if writes}
    if writes:
        save_file(on_cpu, file)
