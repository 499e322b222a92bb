# @package _global_
defaults:
  - override /advantage: grpo
loss:
  entropy: 0.03
