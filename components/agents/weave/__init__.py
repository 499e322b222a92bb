"""An agent that acts in code, after John David Pressman's weave-agent.

Start at `ticks.py`, the loop of one agent, and `episode.py`, which sets it up from a bootstrap.
"""
