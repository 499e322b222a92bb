# @package _global_
# DPO on pairs of synthetic logs of the shop.
defaults:
  - tool_agent_sft
  - override /filter: pairs

train:
  method: dpo
  sft_weight: 1.0 # DPO alone cannot teach a base model to call tools.
  min_margin: 0.5
  steps: 60
  batch_size: 2
checkpoints: { every_steps: 30 }
