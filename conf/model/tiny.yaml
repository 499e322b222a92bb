# @package _global_
# Built from the seed, with no download. Sized for about ten minutes on two cores.
model:
  scratch: { layers: 3, width: 64, heads: 8 }
agent:
  instructions: false # It starts out unable to read them.
rollout:
  groups: 20
  ramp: [{ until_step: 400, groups: 10 }]
loss:
  entropy: 0.05
train:
  steps: 800
  lr: 1e-3
  token_budget: 256
checkpoints:
  every_steps: 100
rates: { sft: 1e-3, dpo: 1e-3, tools: 1e-4 } # For logs, and for GRPO on tool tasks.
