"""Workflows in which several models work together, and the agent that plays them."""

from components.agents.team.agent import TeamAgent
from components.agents.team.glossary import GlossaryTeam
from components.agents.team.translation import TranslationTeam
from components.agents.team.workflow import Member, Workflow

__all__ = ["GlossaryTeam", "Member", "TeamAgent", "TranslationTeam", "Workflow"]
