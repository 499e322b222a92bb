# @package _global_
# A model tuned on its own weave traces, sized for two cores.
defaults:
  - override /env: weave
  - override /filter: traces

rounds: 2
env:
  max_turns: 2
  require_tool: true
  shown_characters: 160
  limits: { seconds: 3 }
  search: { budget: 1, opened: 6 } # Untrained, so small a model never calls a tool by itself.
  blocks:
    # Each question costs time, and so small a model is a poor evaluator.
    orientation: { candidates: 2, max_tokens: 20, questions: [] }
    action: { candidates: 3, max_tokens: 28 }
    expectation: { candidates: 2, max_tokens: 16, questions: [] }
    observation_inference: { candidates: 2, max_tokens: 16, questions: [] }
    evaluation: { candidates: 2, max_tokens: 24, questions: [] }
model: { chat_template: model }
sampler: { cache_tokens: 65536 }
collect: { source: model, tasks: 32, attempts: 1, temperature: 0.8, batch: 32 }
sleep: { rehearsals: 6, pairs_of: [action] }
train:
  method: sft
  steps: null
  epochs: 1
  batch_size: 2
  lr: ${rates.sft}
  token_budget: 4096
  schedule: cosine
  warmup_steps: 0
  warmup_share: 0.05
  cooldown: null
dpo: { method: dpo, steps: 6, batch_size: 2, lr: "${rates.tools}", sft_weight: 1.0, schedule: cosine }
checkpoints: { every_steps: 100 }
evaluation: { proxy_banks: 1, proxy_size: 24, held_out_size: 64 }
