"""Agents play problems by talking to a `ChatModel`. Import from here to write your own:

    class Solver(Agent):
        async def play(self, env, attempt, models):
            reply = await models[POLICY].reply([{"role": "user", "content": attempt.problem.text}])
            return [attempt.episode([reply.turn(reward=float("42" in reply.text))])]

No concrete agent is imported here, because a run's cache key covers all the code that it imports.
"""

from components.sampling.endpoint import ContextFull, EndpointError
from components.types import POLICY, Agent, Attempt, ChatModel, Episode, Reply, Turn

__all__ = [
    "POLICY",
    "Agent",
    "Attempt",
    "ChatModel",
    "ContextFull",
    "EndpointError",
    "Episode",
    "Reply",
    "Turn",
]
