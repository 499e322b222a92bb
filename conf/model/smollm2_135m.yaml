# @package _global_
model:
  path: HuggingFaceTB/SmolLM2-135M-Instruct
  lora: { rank: 16, alpha: 32 }
  chat_template: plain
train:
  lr: 3e-4
