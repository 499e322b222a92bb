_target_: components.envs.openenv.OpenEnv # Set env.url and env.sessions.
