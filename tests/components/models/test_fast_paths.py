"""The CPU kernels and the block-sparse attention, against PEFT's and transformers' own."""

import random

import pytest
import torch

from components.models import cpu_linear, tree_attention
from components.models.loading import add_adapter, trainable
from components.models.policy import Policy
from components.models.prefix_tree import PrefixTree
from components.models.settings import Lora
from components.models.tree_attention import NodeCache
from tests.support import random_model


def adapted(architecture, targets):
    model = add_adapter(random_model(architecture), Lora(rank=4, targets=targets), seed=0)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if weight.requires_grad or name.endswith("bias"):
                weight.normal_(std=0.05)
    return model


@pytest.mark.parametrize("targets", [None, ("v_proj",)])
@pytest.mark.parametrize("architecture", ["llama", "qwen2"])  # Qwen has biases.
def test_the_cpu_kernels_give_pefts_outputs_and_gradients(architecture, targets, monkeypatch):
    monkeypatch.setattr(cpu_linear, "_SMALL", 0)
    fast, plain = adapted(architecture, targets), adapted(architecture, targets)
    cpu_linear.accelerate(fast)
    ids, results = torch.arange(40).view(2, 20), []
    for model in (fast, plain):
        output = model(input_ids=ids, labels=ids)
        output.loss.backward()
        with torch.no_grad(), model.disable_adapter():
            base = model(input_ids=ids).logits
        results.append([output.logits, base, [w.grad for w in trainable(model).values()]])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_any_tree_in_any_blocks_gives_each_sequence_its_own_outputs(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setitem(tree_attention._BLOCK_NODES, "cpu", rng.randint(1, 12))
    policy, tree = Policy(random_model()), PrefixTree()
    sequences = [tuple(rng.choices([3, 4, 5], k=rng.randint(1, 9))) for _ in range(15)]
    ends = [tree.add(ids)[-1] for ids in sequences]

    def with_gradients(hidden):
        weights = list(policy.model.model.parameters())
        return hidden, torch.autograd.grad(hidden.sin().sum(), weights)

    plain = torch.stack([policy.forward(ids, use_cache=False)[0][-1] for ids in sequences])
    whole = policy.forward_tree(tree, 0, len(tree))[ends]
    torch.testing.assert_close(with_gradients(whole), with_gradients(plain), atol=1e-3, rtol=1e-3)

    cache, cut = NodeCache(), rng.randrange(1, len(tree))
    with torch.no_grad():
        parts = [policy.forward_tree(tree, *span, cache) for span in ((0, cut), (cut, len(tree)))]
    torch.testing.assert_close(torch.cat(parts)[ends], plain, atol=1e-4, rtol=1e-4)
