# @package _global_
# Sokoban by GRPO with MaxRL's divisor. The batch, the rate and the steps are in conf/tuned.
defaults:
  - override /advantage: maxrl
  - override /filter: no_dead_ends
  - override /tuned: ${env}_${model}
