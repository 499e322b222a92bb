"""An agent that acts by writing Python, after John David Pressman's weave-agent.

The agent works in ticks. In each, the model writes five blocks of text or code (orientation,
action, expectation, observation inference and evaluation), and the code runs in a sandbox. The
blocks of an episode form its trace. Start reading at `ticks.py`, and then `episode.py`.
"""

from components.agents.weave.episode import WeaveAgent

__all__ = ["WeaveAgent"]
