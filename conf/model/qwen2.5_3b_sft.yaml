# @package _global_
# For SFT at full size, on one 24 GB GPU.
defaults:
  - override /sampler: vllm

model:
  path: Qwen/Qwen2.5-3B-Instruct
  lora: { rank: 64, alpha: 128, dropout: 0.05 }
train:
  lr: 1e-5
  token_budget: 8192 # Two full windows a pass.
  checkpoint_activations: true
rates: { sft: 2e-4, dpo: 1e-5, tools: 1e-5 } # For logs, and for GRPO on tool tasks.
