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
