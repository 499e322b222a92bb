# @package _global_
# Papers into Chinese, at full size: a GPU of 80 GB for each model, and an endpoint for the judges.
defaults:
  - override /env: translation

roles:
  writer: { model: qwen2.5_7b_lora, device: "cuda:0" }
  checker: { model: qwen2.5_14b_lora, device: "cuda:1" }
model: { chat_template: model }
agent: { max_new_tokens: 1024 }
rollout: { groups: 8, ramp: [], group_size: 6 }
loss: { entropy: 0.0 }
train: { steps: 100, cooldown: null }
checkpoints: { every_steps: 10 }
evaluation: { proxy_banks: 1, proxy_size: 32, held_out_size: 128 }
