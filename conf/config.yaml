# A recipe is merged over these groups, and the command line over both.
# To print every setting: python -m flows.train_recipe +recipe=NAME --cfg job
defaults:
  - _self_
  - env: sokoban
  - judge: outcome
  - advantage: grpo
  - filter: min_p
  - sampler: transformers
  - runner: local
  - model: smollm2_135m

home: outputs
seed: 0
run:
  name: null # The recipe and a short hash of the config.
