# @package _global_
# Sized for about ten minutes on two cores.
model:
  path: HuggingFaceTB/SmolLM2-135M-Instruct
  lora: { rank: 16, alpha: 32 }
  chat_template: plain
rollout:
  groups: 18
  # A trained policy visits few states and gets few boards wrong, so later batches can and must
  # be larger.
  ramp: [{ until_step: 50, groups: 5 }, { until_step: 75, groups: 10 }]
loss:
  entropy: 0.15
train:
  steps: 125
  lr: 3e-4
checkpoints:
  every_steps: 25
