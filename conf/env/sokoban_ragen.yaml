_target_: components.envs.sokoban.SokobanEnv
observation: coordinates
reply: reasoning
max_turns: 5
moves_per_turn: 2
invalid_penalty: 0.1 # As in RAGEN, where it makes garbage pay better than honest failure.
