# @package _global_
# Judged, filtered logs into a LoRA, at full size. It needs a GPU.
defaults:
  - override /model: qwen2.5_3b_sft
  - override /env: shop
  - override /judge: weighted
  - override /filter: shop

model: { chat_template: model }
collect: { tasks: 1000, attempts: 4 }
train:
  method: sft
  steps: null
  epochs: 3
  batch_size: 16
  max_tokens: 4096
  lr: ${rates.${train.method}}
  schedule: cosine
  warmup_steps: 0
  warmup_share: 0.05
  cooldown: null
  max_grad_norm: 1.0
checkpoints: { every_steps: 50 }
