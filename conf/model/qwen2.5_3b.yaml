# @package _global_
# All weights, on one 80 GB GPU.
defaults:
  - override /sampler: vllm

model:
  path: Qwen/Qwen2.5-3B-Instruct
train:
  lr: 1e-6
  token_budget: 4096
  checkpoint_activations: true
  offload_optimizer: true
rates: { sft: 1e-5, dpo: 5e-7, tools: 1e-6 } # For logs, and for GRPO on tool tasks.
