# @package _global_
# Draft, detect, revise with two small models, each on its own reward. Sized for two cores.
defaults:
  - override /env: glossary

roles:
  writer: { model: smollm2_135m }
  checker: { model: smollm2_360m }
rollout: { groups: 12, ramp: [], group_size: 6 }
loss: { entropy: 0.02 }
train: { steps: 30, cooldown: null }
checkpoints: { every_steps: 10 }
evaluation: { proxy_banks: 1, proxy_size: 64, held_out_size: 256 }
