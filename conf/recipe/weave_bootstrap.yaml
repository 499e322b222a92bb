# @package _global_
# A model tuned on its own weave traces, sized for two cores.
defaults:
  - override /env: weave
  - override /filter: lenient

rounds: 2
env:
  max_turns: 2
  require_tool: true
  refuse_copies: true # Or a small model would only ever repeat the example.
  shown_characters: 160
  limits: { seconds: 3 }
  search: { budget: 2 }
  blocks:
    # So small a model rates prose no better than chance, and each question costs time.
    orientation: { candidates: 2, max_tokens: 28, questions: [] }
    action: { candidates: 8, max_tokens: 40 }
    expectation: { candidates: 2, max_tokens: 20, questions: [] }
    observation_inference: { candidates: 2, max_tokens: 20, questions: [] }
    evaluation: { candidates: 2, max_tokens: 32, questions: [] }
model: { chat_template: model }
sampler: { cache_tokens: 65536 }
collect: { source: model, tasks: 32, attempts: 1, temperature: 0.8, batch: 32 }
sleep: { rehearsals: 6, pairs_of: [action] }
filter: { min_reward: null, near_duplicates: null } # A poor episode has good blocks too.
train:
  method: sft
  steps: null
  epochs: 1
  batch_size: 2
  lr: ${rates.dpo}
  token_budget: 4096
  schedule: cosine
  warmup_steps: 0
  warmup_share: 0.05
  cooldown: null
dpo: { method: dpo, steps: 10, batch_size: 2, lr: "${rates.dpo}", sft_weight: 1.0, schedule: cosine }
checkpoints: { every_steps: 100 }
evaluation: { proxy_banks: 1, proxy_size: 24, held_out_size: 64 }
