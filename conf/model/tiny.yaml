# @package _global_
model:
  scratch: { layers: 3, width: 64, heads: 4 }
agent:
  instructions: false # It starts out unable to read them.
train:
  lr: 1e-3
  token_budget: 256
