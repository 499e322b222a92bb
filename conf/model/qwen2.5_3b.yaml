# @package _global_
# All weights. It needs a GPU.
model:
  path: Qwen/Qwen2.5-3B-Instruct
train:
  lr: 1e-6
  token_budget: 4096
