# @package _global_
# SFT on logs of the shop, and then GRPO in the shop from the model that SFT made.
phases:
  sft: { recipe: tool_agent_sft }
  grpo: { recipe: tool_agent_grpo }
