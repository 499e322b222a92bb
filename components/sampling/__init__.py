"""Samplers, which turn prompt ids into completions, and the chat models that are built on them."""
