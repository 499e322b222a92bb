"""The log-prob and entropy at each target of a pack, without ever holding all the logits."""

from collections import defaultdict

import numpy as np
import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from components.episode import Ids
from components.learning.packing import Pack
from components.models.policy import Policy


def score_targets(policy: Policy, pack: Pack, temperature: float) -> tuple[Tensor, Tensor]:
    hidden = policy.forward_tree(pack.tree, 0, len(pack.tree))

    def head(rows: Tensor, allowed: Ids | None, row: Tensor, column: Tensor) -> Tensor:
        logprobs = policy.logprobs(rows, temperature, allowed)
        entropy = -(logprobs.exp() * logprobs).sum(dim=-1)
        # The backward pass of index_select adds in a fixed order; that of indexing does not.
        chosen = logprobs.flatten().index_select(0, row * logprobs.shape[1] + column)
        return torch.stack([chosen, entropy.index_select(0, row)])

    by_allowed: dict[Ids | None, list[int]] = defaultdict(list)
    for target, allowed in enumerate(pack.allowed):
        by_allowed[allowed].append(target)
    all_nodes, all_tokens = np.array(pack.nodes), np.array(pack.tokens)
    parts, order = [], []
    for allowed, members in by_allowed.items():
        targets = np.array(members)
        nodes, rows = np.unique(all_nodes[targets], return_inverse=True)
        tokens = all_tokens[targets]
        columns = tokens if allowed is None else np.searchsorted(allowed, tokens)
        size = policy.rows_per_chunk(allowed)
        chunks = hidden.index_select(0, policy.tensor(nodes)).split(size)
        for number, chunk in enumerate(chunks):
            here = rows // size == number
            row, column = policy.tensor(rows[here] % size), policy.tensor(columns[here])
            # Recomputed in the backward pass, so only one chunk's logits exist at a time.
            parts.append(checkpoint(head, chunk, allowed, row, column, use_reentrant=False))
            order.append(targets[here])
    restore = policy.tensor(np.concatenate(order).argsort())
    logprobs, entropies = torch.cat(parts, dim=1).index_select(1, restore)
    return logprobs, entropies
