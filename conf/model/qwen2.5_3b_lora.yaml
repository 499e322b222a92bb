# @package _global_
# On one 24 GB GPU.
defaults:
  - override /sampler: vllm

model:
  path: Qwen/Qwen2.5-3B-Instruct
  lora: { rank: 32, alpha: 32 }
rollout:
  groups: 16
train:
  steps: 200
  lr: 1e-5
  warmup_steps: 5
  token_budget: 4096
  checkpoint_activations: true
checkpoints:
  every_steps: 10
rates: { sft: 2e-4, dpo: 1e-5, tools: 1e-5 } # For logs, and for GRPO on tool tasks.
