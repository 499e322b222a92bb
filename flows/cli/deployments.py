"""What each deployment says of itself in Prefect: its description, and the help in its form."""

import re
import socket
from dataclasses import dataclass
from typing import Any, Literal

from flows.cli import config_dirs, docstring

Command = Literal["train_recipe", "evaluate", "curate", "compare"]

_EXAMPLES: dict[Command, str] = {
    "train_recipe": "seed=1 train.steps=50",
    "evaluate": "source=RUN evaluation.temperature=0",
    "curate": "input=logs/ filter=logs",
    "compare": "runs=[A,B]",
}


@dataclass(frozen=True)
class Offer:
    name: str
    command: Command
    purpose: str

    @property
    def description(self) -> str:
        recipe = f" +recipe={self.name}" * (self.command == "train_recipe")
        return (
            f"{self.purpose}\n\nIt runs `python -m flows.{self.command}{recipe}` on "
            f"{socket.gethostname()}, with the arguments of the form, under the run's name."
        )

    @property
    def form(self) -> dict[str, Any]:
        """The JSON schema of the one parameter that is the user's to fill in."""
        about = (
            f"{self.purpose} Write overrides as on the command line, one or several in an item: "
            f"{_EXAMPLES[self.command]}"
        )
        field = {"title": "arguments", "type": "array", "items": {"type": "string"}, "position": 0}
        properties = {"arguments": field | {"description": about, "default": []}}
        return {"title": "Parameters", "type": "object", "properties": properties}


def command_of(name: str) -> Command:
    """Any deployment that is not named after a command is a recipe's."""
    return next((command for command in _EXAMPLES if command == name), "train_recipe")


def offered() -> list[Offer]:
    """One for each recipe, and for each other command that is worth a form."""
    recipes = [
        Offer(name, "train_recipe", _purpose(name)) for name in config_dirs.options("recipe")
    ]
    others = [name for name in _EXAMPLES if name != "train_recipe"]
    return recipes + [Offer(name, name, docstring(name).partition("\n")[0]) for name in others]


def _purpose(recipe: str) -> str:
    """The comment that a recipe's file opens with."""
    opening = re.match(r"(\s*#.*)*", config_dirs.text_of("recipe", recipe))
    lines = re.findall(r"#+ *(?! *@package)(.+)", opening[0] if opening else "")
    return " ".join(line.strip() for line in lines) or f"Trains the recipe {recipe}."
