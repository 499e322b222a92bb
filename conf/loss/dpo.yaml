_target_: components.learning.losses.dpo.Dpo
