"""`python -m flows.cli FLOW ...`, the same as `rollforge FLOW ...`."""

from flows.cli import rollforge

rollforge()
