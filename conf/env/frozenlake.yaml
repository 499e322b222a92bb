_target_: components.envs.gym.FrozenLakeEnv
