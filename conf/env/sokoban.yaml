_target_: components.envs.sokoban.SokobanEnv
