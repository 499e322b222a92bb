"""Two ways to trade time for memory. Neither changes the update."""

from functools import partial
from typing import Any

import torch
from torch.optim.adamw import adamw
from torch.utils.checkpoint import checkpoint
from transformers.modeling_layers import GradientCheckpointingLayer

from components.common.errors import RollforgeError


def checkpoint_activations(model: Any) -> None:
    """Keep only each layer's input, and run the layer again in the backward pass.

    transformers' own switch works only in training mode, which would turn dropout on.
    """
    layers = [m for m in model.modules() if isinstance(m, GradientCheckpointingLayer)]
    if not layers:
        raise RollforgeError("train.checkpoint_activations: this model marks no layers for it")
    for layer in layers:
        layer.forward = partial(checkpoint, layer.forward, use_reentrant=False)


class OffloadedAdamW(torch.optim.AdamW):
    """Its moments live in host memory, and visit the device one weight at a time."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    self._step_one(weight, group)

    def _step_one(self, weight: Any, group: dict[str, Any]) -> None:
        state = self.state[weight]
        if not state:
            state["step"] = torch.zeros(())
            for name in ("exp_avg", "exp_avg_sq"):
                state[name] = torch.zeros_like(weight, device="cpu")
        here = {name: tensor.to(weight.device) for name, tensor in state.items()}
        adamw(
            [weight],
            [weight.grad],
            [here["exp_avg"]],
            [here["exp_avg_sq"]],
            [],
            [here["step"]],
            fused=True,
            amsgrad=False,
            maximize=False,
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            **{name: group[name] for name in ("lr", "weight_decay", "eps")},
        )
        for name, tensor in here.items():
            state[name].copy_(tensor)
