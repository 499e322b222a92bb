"""Serve one model to your own agent, and train it on the rewards that the agent reports.

python -m flows.swarm +recipe=sokoban_grpo [role=NAME] [port=8642] [rollout.groups=8]
"""

import sys
from collections.abc import Sequence
from typing import Any

from flows import train_recipe
from flows.cli import command, display, recipes
from flows.cli.progress import swarm_status
from tasks.batches.clients import listening
from tasks.config.recipe import Recipe

_FROM_CLIENTS = "batches=clients"  # This is the training flow, with batches that clients play.


def start(arguments: list[str]) -> None:
    phase: Any = configure(arguments).first
    with listening(phase) as server:
        summary: dict[str, Any] = {"status": "failed", "stop_reason": "the server did not start"}
        try:
            display.say(f"Listening on {server.url}")
            with swarm_status(server):
                summary = train_recipe.start([*arguments, _FROM_CLIENTS]).summary() or summary
        except Exception as error:
            summary["stop_reason"] = str(error)
            raise
        finally:
            server.close(summary)  # The client that asked for the stop is given this.


def configure(arguments: list[str]) -> Recipe:
    return recipes.configure([*arguments, _FROM_CLIENTS])


def main(arguments: Sequence[str]) -> int:
    return command("swarm", __doc__, arguments, configure, start)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
