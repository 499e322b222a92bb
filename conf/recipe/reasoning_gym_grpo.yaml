# @package _global_
# reasoning-gym's greatest common divisors, learned from scratch.
defaults:
  - override /env: reasoning_gym
  - override /model: tiny

env:
  task: gcd
  options: { min_value: 1000, max_value: 9999 }
  actions: [1, 2, 3, 4, 5, 6, 7, 8, 9]
rollout: { groups: 16, ramp: [], group_size: 8 }
train: { steps: 300, token_budget: 1024 }
checkpoints: { every_steps: 100 }
