"""Computes the last hidden state of each context, with as few new tokens as the model allows."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from components.common.interrupt import Interrupt
from components.models.policy import Policy
from components.models.prefix_tree import PrefixTree
from components.models.tree_attention import NodeCache
from components.types import Ids

_PASS_TOKENS = 1024  # One forward pass takes at most this many new tokens.


class SharedContexts:
    """Keeps every context seen in one prefix tree, so that no token is computed twice."""

    def __init__(self, policy: Policy, capacity: int, interrupt: Interrupt) -> None:
        self.computed = 0  # The number of tokens that the model has processed so far.
        self._policy = policy
        self._capacity = capacity
        self._interrupt = interrupt
        self.clear()

    def clear(self) -> None:
        self._tree = PrefixTree()
        self._cache = NodeCache()
        self._ready = 0
        self._prompt_ends: dict[Ids, int] = {}  # This saves walking the tree for a known prompt.

    def reserve(self, prompts: Sequence[Ids], replies: int) -> None:
        """Makes room for these prompts, and for up to `replies` tokens after them."""
        for prompt in prompts:
            self._prompt_ends[prompt] = self._last_node(prompt)
        if len(self._tree) + replies > self._capacity:
            self.clear()

    def hidden(self, contexts: Sequence[Ids]) -> Tensor:
        ends = [self._last_node(context) for context in contexts]
        while self._ready < len(self._tree):
            self._interrupt.check()
            start, stop = self._ready, min(self._ready + _PASS_TOKENS, len(self._tree))
            hidden = self._policy.forward_tree(self._tree, start, stop, self._cache)
            self._cache.store("hidden", start, hidden)
            self._ready = stop
            self.computed += stop - start
        return self._cache.pools["hidden"][ends]

    def _last_node(self, context: Ids) -> int:
        return self._prompt_ends.get(context) or self._tree.add(context)[-1]


class SeparateContexts:
    """Runs one context at a time with the model's own KV cache, for models that can't be packed."""

    def __init__(self, policy: Policy, interrupt: Interrupt) -> None:
        self.computed = 0
        self._policy = policy
        self._interrupt = interrupt
        self._caches: dict[Ids, Any] = {}

    def clear(self) -> None:
        self._caches = {}

    def reserve(self, prompts: Sequence[Ids], replies: int) -> None:
        self.clear()

    def hidden(self, contexts: Sequence[Ids]) -> Tensor:
        earlier, self._caches = self._caches, {}
        rows = []
        for context in contexts:
            self._interrupt.check()
            cache = earlier.get(context[:-1])
            new = context if cache is None else context[-1:]
            own = copy.deepcopy(cache)  # Another reply may continue from the same context.
            hidden, self._caches[context] = self._policy.forward(new, cache=own, use_cache=True)
            rows.append(hidden[-1])
            self.computed += len(new)
        return torch.stack(rows)


@torch.no_grad()
def why_not_packable(policy: Policy) -> str | None:
    """Returns why a prefix tree would change this model's output, or None if it would not."""
    config = policy.config
    if getattr(policy.model, "_is_stateful", False):
        return "it has recurrent layers"
    layers = getattr(config, "layer_types", None) or getattr(config, "attention_layers", None)
    if special := sorted(set(layers or ()) - {"full_attention", "global"}):
        return f"it has {special[0]} layers"
    if not layers and getattr(config, "sliding_window", None):
        return "it attends through a sliding window"
    if (getattr(config, "rope_parameters", None) or {}).get("rope_type") in ("dynamic", "longrope"):
        return "its position encoding depends on the length of the batch"
    if not policy.accepts_trees:
        return "its attention cannot be replaced"

    # The config may hide an obstacle, so compare both paths on a small tree. The lowest ids are
    # avoided: they are special tokens, whose huge activations magnify rounding a thousandfold.
    shapes, size = [(1, 2, 3, 4, 5, 6), (1, 2, 7, 8, 9), (1, 2, 3, 10)], config.vocab_size
    contexts = [tuple((size // 2 + offset) % size for offset in shape) for shape in shapes]
    plain = torch.stack([policy.forward(ids, use_cache=False)[0][-1] for ids in contexts])
    shared = SharedContexts(policy, 32, Interrupt())
    try:
        shared.hidden([ids[:-1] for ids in contexts])
        packed = shared.hidden(contexts)
    except (RuntimeError, ValueError, TypeError, IndexError, AttributeError, AssertionError):
        return "it does not accept a tree's attention mask"
    return None if policy.agrees(packed, plain) else "a tree's attention mask changes its output"
