_target_: components.envs.prompts.PromptsEnv # Set env.data and env.rewards.
