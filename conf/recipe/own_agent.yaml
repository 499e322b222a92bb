# @package _global_
# GRPO on an agent of your own: add env.data=FILE and agent.function=module.solve.
defaults:
  - override /env: rows
  - override /agent: function

model: { chat_template: model }
agent: { max_new_tokens: 256 }
rollout: { groups: 8, ramp: [], group_size: 8 }
loss: { entropy: 0.0 }
train: { steps: 100, cooldown: null }
evaluation: { proxy_banks: 1, proxy_size: 64, held_out_size: 256 }
