"""Records, reads and exports agents' logs. `formats/` has a file for each log format."""

from components.logs.recorder import record

__all__ = ["record"]
