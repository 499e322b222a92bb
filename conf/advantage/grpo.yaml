_target_: components.advantages.grpo
fnorm: std
