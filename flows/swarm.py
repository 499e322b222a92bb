"""Serve one model to your own agent, and train it on the rewards that the agent reports.

python -m flows.swarm +recipe=sokoban_grpo [role=NAME] [port=8642] [rollout.groups=8]
"""

if __name__ == "__main__":  # The command reads its arguments before it pays for the imports below.
    from flows.cli import run_and_exit

    run_and_exit("swarm")

from collections.abc import Sequence
from typing import Any

from flows import train_recipe
from flows.cli import command, output
from flows.cli.configs import FROM_CLIENTS
from flows.cli.configs import configure_swarm as configure
from flows.cli.progress import swarm_status
from tasks.batches.clients import listening


def start(arguments: list[str]) -> None:
    phase: Any = configure(arguments).first
    with listening(phase) as server:
        summary: dict[str, Any] = {"status": "failed", "stop_reason": "the server did not start"}
        try:
            output.say(f"Listening on {server.url}")
            with swarm_status(server):
                summary = train_recipe.start([*arguments, FROM_CLIENTS]).summary() or summary
        except Exception as error:
            summary["stop_reason"] = str(error)
            raise
        finally:
            server.close(summary)  # The client that asked for the stop is given this.


def main(arguments: Sequence[str]) -> int:
    return command("swarm", arguments)
