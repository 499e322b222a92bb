# The defaults of flows.curate.
defaults:
  - _self_
  - env: null
  - agent: null
  - judge: outcome
  - filter: logs

home: outputs
run:
  name: null
