# @package _global_
# GRPO on a task of your own: add env=gym, env=prompts, or an env from --config-dir.
defaults:
  - override /env: null

model: { chat_template: model }
agent: { max_new_tokens: 128 }
rollout: { groups: 8, ramp: [], group_size: 8 }
loss: { entropy: 0.0 }
train: { steps: 100, cooldown: null }
evaluation: { proxy_banks: 1, proxy_size: 64, held_out_size: 256 }
