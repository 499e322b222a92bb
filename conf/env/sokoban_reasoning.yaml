_target_: components.envs.sokoban.SokobanEnv
observation: grid
reply: reasoning
max_turns: 5
moves_per_turn: 2
invalid_penalty: 0.3 # More than a turn's two moves cost, so honest failure beats garbage.
