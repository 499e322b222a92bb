# @package _global_
# The batch, the rate and the number of steps depend on the model, and are in its file.
defaults:
  - override /advantage: grpo
