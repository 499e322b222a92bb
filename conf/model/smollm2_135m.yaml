# @package _global_
# Sized for about ten minutes on two cores that have bf16.
model:
  path: HuggingFaceTB/SmolLM2-135M-Instruct
  lora: { rank: 16, alpha: 32 }
  chat_template: plain
  dtype: fastest
rollout:
  groups: 32
  group_size: 24
  # A trained policy visits few states and gets few boards wrong, so later batches can and must
  # be larger.
  ramp: [{ until_step: 20, groups: 10 }, { until_step: 45, groups: 18 }]
loss:
  entropy: 0.1 # With much less, the policy freezes on the boards that it still fails.
train:
  steps: 150
  lr: 3e-4
  cooldown: { from_step: 90, to_step: 150 }
checkpoints:
  every_steps: 25
