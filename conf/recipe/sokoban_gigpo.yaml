# @package _global_
defaults:
  - sokoban_grpo
  - override /advantage: gigpo
