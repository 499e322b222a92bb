# @package _global_
# RAGEN's protocol at full size, traps included. It needs a GPU.
defaults:
  - override /model: qwen2.5_3b
  - override /env: sokoban_ragen
  - override /filter: top_p

agent: { context: history, max_new_tokens: 400 }
rollout: { groups: 8, ramp: [], group_size: 16, temperature: 1.0 }
loss:
  aggregation: seq-mean-token-mean
  entropy: 0.001
  kl: 0.0 # Logged, with no loss.
train:
  steps: 200
  schedule: constant
  warmup_steps: 0
  weight_decay: 0.01
  minibatch_episodes: 32
checkpoints: { every_steps: 10 }
early_stop: { baseline_steps: 10, share: 0.1, patience: 10, empty_batches: 5 }
guard: { enabled: false } # A retry at a lower rate would be another protocol.
