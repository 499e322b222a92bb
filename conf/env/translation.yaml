# Set env.endpoint.url and env.endpoint.model, for the judges.
_target_: components.agents.team.TranslationTeam
