"""Trains any agent that speaks OpenAI's API, through a server for each model and a client."""

from components.swarm.client import AsyncSwarmClient, SwarmClient

__all__ = ["AsyncSwarmClient", "SwarmClient"]
