"""What the full-size recipes need of a GPU, by calculation.

python -m tests.benchmarks.gpu_memory
"""

import torch
from transformers import AutoModelForCausalLM, Qwen2Config

from components.models.loading import add_adapter
from components.models.policy import MAX_LOGITS
from flows.train_recipe import configure

CARDS = {"sokoban_grpo_3b": 24e9, "sokoban_ragen": 80e9}
# From the published config of Qwen2.5-3B-Instruct.
QWEN = Qwen2Config(
    vocab_size=151_936,
    hidden_size=2048,
    intermediate_size=11_008,
    num_hidden_layers=36,
    num_attention_heads=16,
    num_key_value_heads=2,
    tie_word_embeddings=True,
)
# Allowances, not measurements: a CUDA context; vLLM's context, graphs and activations.
CONTEXT, VLLM_OVERHEAD = 1e9, 2e9


def needs(config, card):
    """Bytes while the learner works and while vLLM does, and the tokens that vLLM can cache."""
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(QWEN)
        base = sum(w.numel() for w in model.parameters())
        if config.model.lora:
            model = add_adapter(model, config.model.lora, seed=0)
    trained = [w.numel() for w in model.parameters() if w.requires_grad]
    reference = config.loss.kl is not None and not config.model.lora
    frozen = 2 * base if config.model.lora else 4 * base * reference
    moments = 8 * sum(trained)
    resident = CONTEXT + frozen + 4 * sum(trained) + moments * (not config.train.offload_optimizer)

    tokens = max(config.train.token_budget, config.sampler.context_tokens)
    layer = 4 * tokens * (12 * QWEN.hidden_size + 4 * QWEN.intermediate_size)  # All as if fp32.
    kept = 4 * tokens * QWEN.hidden_size if config.train.checkpoint_activations else layer
    activations = QWEN.num_hidden_layers * kept + 2 * layer + 8 * 4 * MAX_LOGITS["cuda"]
    # Gradients, autocast's bf16 copies, and one weight's moments.
    transient = (4 + 2) * sum(trained) + 8 * max(trained) + activations

    vllm = config.sampler.gpu_memory * card
    head = QWEN.hidden_size // QWEN.num_attention_heads
    per_token = 2 * 2 * QWEN.num_hidden_layers * QWEN.num_key_value_heads * head
    return {
        "parameters": base,
        "training": resident + transient + VLLM_OVERHEAD,
        "sampling": resident + vllm,
        "cached_tokens": (vllm - 2 * base - VLLM_OVERHEAD) / per_token,
    }


if __name__ == "__main__":
    for recipe, card in CARDS.items():
        found = needs(configure([f"+recipe={recipe}"]), card)
        print(
            f"{recipe}, on {card / 1e9:.0f} GB: {found['training'] / 1e9:.1f} GB training, "
            f"{found['sampling'] / 1e9:.1f} GB sampling, {found['cached_tokens']:,.0f} cached"
        )
