_target_: components.envs.gym.GymEnv # Set env.id.
