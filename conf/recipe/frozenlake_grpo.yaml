# @package _global_
# Gymnasium's FrozenLake on random maps, learned from scratch.
defaults:
  - override /env: frozenlake
  - override /model: tiny
