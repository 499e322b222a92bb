_target_: components.envs.tools.ShopEnv
