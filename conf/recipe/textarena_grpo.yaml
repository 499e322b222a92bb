# @package _global_
# TextArena's secretary problem, learned from scratch.
defaults:
  - override /env: textarena
  - override /model: tiny

env:
  id: Secretary-v0-raw # Each turn shows only the new value.
  actions: ["[accept]", "[continue]"]
rollout: { groups: 16, ramp: [], group_size: 8 }
train: { steps: 100, token_budget: 1024 }
checkpoints: { every_steps: 50 }
