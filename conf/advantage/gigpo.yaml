_target_: components.advantages.gigpo
gamma: 0.95
fnorm: std
anchor_scope: group
