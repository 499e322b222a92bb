"""Agents: a problem and a sampler in, episodes out."""
