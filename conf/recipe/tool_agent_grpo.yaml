# @package _global_
# GRPO in the shop. A small model must be able to call tools first: add start_from=RUN.
defaults:
  - override /env: shop

model: { chat_template: model }
agent: { max_new_tokens: 96 }
rollout: { groups: 12, ramp: [], group_size: 8 }
loss: { entropy: 0.0 }
train: { steps: 20, lr: "${rates.tools}", cooldown: null }
checkpoints: { every_steps: 10 }
evaluation: { proxy_banks: 1, proxy_size: 64, held_out_size: 256 }
