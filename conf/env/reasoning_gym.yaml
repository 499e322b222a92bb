_target_: components.envs.reasoning_gym.ReasoningGymEnv # Set env.task.
