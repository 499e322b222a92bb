"""Counts the FLOPs that an update's distinct tokens need, and measures the machine's FLOP/s."""

import time

import torch
from torch.nn import functional

from components.models import cpu_linear
from components.models.prefix_tree import PrefixTree

_ROWS = 512


def needed_flops(policy, episodes):
    """Counts one forward pass to sample, and a forward and a backward one to train.

    A frozen weight needs no gradient of its own. Nothing that is computed twice counts twice.
    """
    tree, drawn_from = PrefixTree(), set()
    for turn in (turn for episode in episodes for turn in episode.turns):
        path = tree.add(turn.prompt_ids + turn.completion.ids[:-1])
        drawn_from.update(path[-len(turn.completion.ids) :])
    config, head = policy.config, policy.model.get_output_embeddings().weight
    layers = [m.weight for m in policy.model.modules() if isinstance(m, torch.nn.Linear)]
    body = sum((4 if w.requires_grad else 3) * w.numel() for w in layers if w is not head)
    pairs = sum(depth + 1 for depth in tree.depths)
    attention = 4 * 2 * pairs * config.hidden_size * config.num_hidden_layers
    return 2 * (len(tree) * body + 3 * len(drawn_from) * head.numel() + attention)


@torch.no_grad()
def matmul_rates(policy):
    """Measures FLOP/s on the model's frozen matrices, as the best of five passes of 512 rows."""
    head = policy.model.get_output_embeddings().weight
    layers = [m.weight for m in policy.model.modules() if isinstance(m, torch.nn.Linear)]
    weights = [w for w in layers if not w.requires_grad and w is not head]
    rows = {w.shape[1]: torch.randn(_ROWS, w.shape[1]) for w in weights}

    def rate(multiply):
        began = time.perf_counter()
        for weight in weights:
            multiply(rows[weight.shape[1]], weight)
        return 2 * _ROWS * sum(w.numel() for w in weights) / (time.perf_counter() - began)

    kernels = {"torch": functional.linear, "onednn": cpu_linear.product}
    return {name: max(rate(kernel) for _ in range(5)) for name, kernel in kernels.items()}
