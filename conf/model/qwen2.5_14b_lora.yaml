# @package _global_
defaults:
  - qwen2.5_3b_lora

model:
  path: Qwen/Qwen2.5-14B-Instruct
