# @package _global_
# Sokoban on a GPU: free-text reasoning on the grid, sampled by vLLM.
defaults:
  - override /model: qwen2.5_3b_lora
  - override /env: sokoban_reasoning

agent: { context: history, max_new_tokens: 400 }
