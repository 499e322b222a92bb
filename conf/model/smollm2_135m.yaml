# @package _global_
# Sized for about ten minutes on two cores.
model:
  path: HuggingFaceTB/SmolLM2-135M-Instruct
  lora: { rank: 16, alpha: 32 }
  chat_template: plain
rollout:
  groups: 9
  # A trained policy visits few states and gets few boards wrong, so later batches can and must
  # be larger.
  ramp: [{ until_step: 60, groups: 6 }]
loss:
  entropy: 0.15 # With much less, the policy freezes on the boards that it still fails.
train:
  steps: 150
  lr: 3e-4
checkpoints:
  every_steps: 25
