"""Trainable weights and optimizer state, as safetensors. Nothing is pickled."""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, distributed
from torch.distributed.tensor import DTensor, distribute_tensor

from components.common.errors import RollforgeError
from components.learning.memory import OffloadedAdamW

Weights = dict[str, torch.nn.Parameter]


class Checkpointed:
    """Whatever holds the trainable weights and their optimizer."""

    weights: Weights
    optimizer: torch.optim.Optimizer

    def save(self, folder: Path) -> None:
        save_weights(folder, self.weights)
        _write(self._moments(), folder / "optimizer.safetensors")

    def restore(self, folder: Path) -> None:
        """The moments come from the checkpoint; the optimizer's settings stay as they are."""
        load_weights(folder, self.weights)
        self.optimizer.state.clear()
        for key, value in load_file(folder / "optimizer.safetensors").items():
            name, _, part = key.rpartition("/")
            weight = self.weights[name]
            device = "cpu" if isinstance(self.optimizer, OffloadedAdamW) else weight.device
            self.optimizer.state[weight][part] = _like(weight, value.to(device, copy=True))

    def _moments(self) -> dict[str, Tensor]:
        return {
            f"{name}/{part}": value
            for name, weight in self.weights.items()
            for part, value in self.optimizer.state.get(weight, {}).items()
        }


def save_weights(folder: Path, weights: Weights) -> None:
    _write(weights, folder / "weights.safetensors")


@torch.no_grad()
def load_weights(folder: Path, weights: Weights) -> None:
    saved = load_file(folder / "weights.safetensors")
    if {n: t.shape for n, t in saved.items()} != {n: w.shape for n, w in weights.items()}:
        raise RollforgeError(f"{folder}: this checkpoint belongs to another model or model.lora")
    for name, weight in weights.items():
        weight.copy_(_like(weight, saved[name]))


def whole(tensor: Tensor) -> Tensor:
    """Of a tensor that FSDP has sharded, every process must ask for it at once."""
    return tensor.full_tensor() if isinstance(tensor, DTensor) else tensor


def _like(weight: Tensor, value: Tensor) -> Tensor:
    """This process's shard of `value`, if `weight` is sharded."""
    if not isinstance(weight, DTensor) or value.shape != weight.shape:
        return value
    return distribute_tensor(value, weight.device_mesh, weight.placements, src_data_rank=None)


def _write(tensors: Mapping[str, Tensor], file: Path) -> None:
    """Shards are merged here, so a checkpoint does not depend on how many processes wrote it."""
    writes = not distributed.is_initialized() or distributed.get_rank() == 0
    gathered = ((name, whole(tensor.detach())) for name, tensor in tensors.items())
    on_cpu = {name: tensor.cpu().contiguous() for name, tensor in gathered if writes}
    if writes:
        save_file(on_cpu, file)
