_target_: components.learning.losses.sft.Sft
