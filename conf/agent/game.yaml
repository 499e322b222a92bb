_target_: components.agents.game.GameAgent
