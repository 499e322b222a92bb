"""Train a run's recipe again from its pinned base, sharing nothing with it, and score it held-out.

python -m flows.replay source=RUN
"""

if __name__ == "__main__":  # The command reads its arguments before it pays for the imports below.
    from flows.cli import run_and_exit

    run_and_exit("replay")

from collections.abc import Sequence

from flows import train_recipe
from flows.cli import command, output, overrides
from flows.cli.configs import configure_replay as configure
from tasks.replay import replayed_recipe
from tasks.runtime.folders import RunFolder


def start(arguments: list[str]) -> RunFolder:
    config = configure(arguments)
    recipe = replayed_recipe(config).recipe
    own = [text for text in arguments if overrides.key_of(text) != "source"]
    folder = train_recipe.start([f"+recipe={recipe}", f"replay_of={config.source}", *own])
    original = (folder.summary() or {})["replay_of"]
    weights = "the same weights as" if original["same_weights"] else "other weights than"
    output.facts({"replay": f"{weights} {original['run']}"})
    return folder


def main(arguments: Sequence[str]) -> int:
    return command("replay", arguments)
