_target_: components.agents.team.TeamAgent
