# @package _global_
# SFT on input=, with no tools to execute. The rate and the LoRA are in the model's file.
defaults:
  - override /env: null
  - override /judge: none
  - override /filter: lenient

model: { chat_template: model }
train:
  method: sft
  steps: null
  epochs: 2
  batch_size: 4
  max_tokens: 4096
  lr: ${rates.${train.method}}
  schedule: cosine
  warmup_steps: 0
  warmup_share: 0.05
  cooldown: null
checkpoints: { every_steps: 50 }
evaluation: { proxy_banks: 1, proxy_size: 64, held_out_size: 256 }
