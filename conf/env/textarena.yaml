_target_: components.envs.textarena.TextArenaEnv # Set env.id.
