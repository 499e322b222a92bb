"""Activation checkpointing and optimizer offloading. Neither changes the update."""

from functools import partial
from typing import Any

import torch
from torch.utils.checkpoint import checkpoint
from transformers.modeling_layers import GradientCheckpointingLayer

from components.common.errors import RollforgeError


def decoder_layers(model: Any, needed_by: str) -> list[Any]:
    layers = [m for m in model.modules() if isinstance(m, GradientCheckpointingLayer)]
    if not layers:
        raise RollforgeError(f"{needed_by}: this model marks no decoder layers; leave that out")
    return layers


def checkpoint_activations(model: Any) -> None:
    """Keeps only each layer's input, and runs the layer again in the backward pass.

    transformers' own switch works only in training mode, which would turn dropout on.
    """
    for layer in decoder_layers(model, "train.checkpoint_activations"):
        layer.forward = partial(checkpoint, layer.forward, use_reentrant=False)


class OffloadedAdamW(torch.optim.AdamW):
    """AdamW whose state stays in host memory, and goes to the device for one weight at a time."""

    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for weight in group["params"]:
            state, single = self.state[weight], torch.optim.AdamW([group | {"params": [weight]}])
            single.state[weight] = {name: value.to(weight.device) for name, value in state.items()}
            single.step()
            for name, value in single.state[weight].items():
                state[name] = state[name].copy_(value) if name in state else value.cpu()
