"""Agents' logs: reading every format into one, recording, and exporting."""

from components.logs.recorder import record

__all__ = ["record"]
