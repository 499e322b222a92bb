_target_: components.envs.weave.WeaveEnv
