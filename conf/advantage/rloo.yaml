_target_: components.advantages.rloo
