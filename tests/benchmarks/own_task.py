"""What slow steps and long lists of prompts cost: python -m tests.benchmarks.own_task"""

import asyncio
import json
import tempfile
import time
from pathlib import Path
from statistics import median

import rollforge

from components.envs import Step
from tests.components.agents.test_faults import play
from tests.flows.home import Home
from tests.logs import write_lines


def sync_step(reply):
    time.sleep(1)
    return Step(1.0, True)


async def async_step(reply):
    await asyncio.sleep(1)
    return Step(1.0, True)


def seconds_for(act, episodes):
    began = time.monotonic()
    play(lambda _: {"act": act}, episodes)
    return round(time.monotonic() - began, 3)


def odd(reply, row):
    return len(reply) % 2


def seconds_a_step(home, rows):
    data = write_lines(
        home.path / f"{rows}.jsonl", [{"prompt": f"Say {n:06}"} for n in range(rows)]
    )
    settings = [
        "model=tiny",
        "train.steps=20",
        "agent.max_new_tokens=4",
        "evaluation.held_out=false",
    ]
    result = rollforge.train("own_grpo", settings, home=home.path, data=data, rewards=[odd])
    step = median(seconds for _, seconds in home.curve(result.summary, "seconds/step"))
    return {"step": round(step, 3), "run": result.summary["seconds"]}


if __name__ == "__main__":
    found = {
        act.__name__: {n: seconds_for(act, n) for n in (1, 64)} for act in (sync_step, async_step)
    }
    with tempfile.TemporaryDirectory() as folder:
        found["prompts"] = {n: seconds_a_step(Home(Path(folder)), n) for n in (2_000, 200_000)}
    print(json.dumps(found, indent=2))
