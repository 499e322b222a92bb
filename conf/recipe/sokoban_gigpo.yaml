# @package _global_
# Sokoban by GiGPO, which also compares turns that began on the same board.
defaults:
  - sokoban_grpo
  - override /advantage: gigpo
