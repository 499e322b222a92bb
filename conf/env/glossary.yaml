_target_: components.agents.team.GlossaryTeam
