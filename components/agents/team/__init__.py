"""Workflows in which several models work together, each through OpenAI's API."""

from components.agents.team.glossary import GlossaryTeam
from components.agents.team.translation import TranslationTeam
from components.agents.team.workflow import Member, Workflow

__all__ = ["GlossaryTeam", "Member", "TranslationTeam", "Workflow"]
