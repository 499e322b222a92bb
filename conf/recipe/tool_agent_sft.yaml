# @package _global_
# SFT on synthetic logs of the shop, sized for two cores.
defaults:
  - override /env: shop
  - override /judge: weighted
  - override /filter: shop

model: { chat_template: model }
agent: { max_new_tokens: 96 }
collect: { tasks: 1200, attempts: 2 }
train:
  method: sft
  steps: 200
  batch_size: 4
  lr: ${rates.${train.method}}
  token_budget: 4096
  schedule: cosine
  warmup_steps: 0
  warmup_share: 0.05
  cooldown: null
checkpoints: { every_steps: 50 }
evaluation: { proxy_banks: 1, proxy_size: 64, held_out_size: 256 }
