"""Two real OpenEnv apps. This runs in an environment of its own: see openenv-requirements.txt."""

import random
import sys

import uvicorn
from fastapi import FastAPI
from openenv.core.env_server import Action, Environment, Observation, State, create_fastapi_app


class Add(Action):
    amount: int


class Multiply(Action):
    first: int
    second: int


class Sum(Observation):
    total: int
    goal: int


class Adding(Environment):
    """Reach the goal by adding."""

    SUPPORTS_CONCURRENT_SESSIONS = True

    def reset(self, seed=None, most=9, seeded=True):
        self.total, self.goal = 0, random.Random(seed if seeded else None).randint(2, most)
        return Sum(total=0, goal=self.goal, metadata={"solution": "secret"})

    def step(self, action):
        amount = action.amount if isinstance(action, Add) else action.first * action.second
        if amount < 0:
            raise ValueError("the sum cannot fall")
        self.total += amount
        done = self.total >= self.goal
        reward = self.total == self.goal if done else None
        return Sum(total=self.total, goal=self.goal, reward=reward, done=done)

    @property
    def state(self):
        return State()


app = FastAPI()
app.mount("/add", create_fastapi_app(Adding, Add, Sum, max_concurrent_envs=4))
app.mount("/multiply", create_fastapi_app(Adding, Multiply, Sum))
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), ws_ping_interval=0.2, ws_ping_timeout=1)
