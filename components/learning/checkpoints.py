"""Trainable weights and optimizer state, as safetensors. Nothing is pickled."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from components.errors import RollforgeError
from components.learning.memory import OffloadedAdamW

Weights = dict[str, torch.nn.Parameter]


def save_tensors(folder: Path, weights: Weights, optimizer: torch.optim.Optimizer) -> None:
    state = {
        f"{name}/{part}": value
        for name, weight in weights.items()
        for part, value in optimizer.state.get(weight, {}).items()
    }
    for file, tensors in (("weights", weights), ("optimizer", state)):
        on_cpu = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
        save_file(on_cpu, folder / f"{file}.safetensors")


@torch.no_grad()
def load_weights(folder: Path, weights: Weights) -> None:
    saved = load_file(folder / "weights.safetensors")
    if {n: t.shape for n, t in saved.items()} != {n: w.shape for n, w in weights.items()}:
        raise RollforgeError(f"{folder}: this checkpoint belongs to another model or model.lora")
    for name, weight in weights.items():
        weight.copy_(saved[name])


def load_optimizer(folder: Path, weights: Weights, optimizer: torch.optim.Optimizer) -> None:
    """The moments come from the checkpoint; the settings stay those of `optimizer`."""
    optimizer.state.clear()
    for key, value in load_file(folder / "optimizer.safetensors").items():
        name, _, part = key.rpartition("/")
        device = "cpu" if isinstance(optimizer, OffloadedAdamW) else weights[name].device
        optimizer.state[weights[name]][part] = value.to(device, copy=True)
