"""Training any agent that speaks OpenAI's API: a server for each model, and its client."""

from components.swarm.client import AsyncSwarmClient, SwarmClient

__all__ = ["AsyncSwarmClient", "SwarmClient"]
