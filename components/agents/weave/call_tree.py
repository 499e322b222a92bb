"""The tree of an episode's agent and its subagents. Each gets a share of its parent's time."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from components.agents.weave.contract import Contract


@dataclass
class Node:
    name: str
    contract: Contract
    deadline: float = 0.0
    share: float = 1.0  # The share of the parent's remaining time that this agent gets.
    depth: int = 0
    clock: Callable[[], float] = time.monotonic
    ending: str | None = None  # Why it ended, such as "done", "lost" or "out_of_time".
    value: Any = None
    children: list["Node"] = field(default_factory=list)

    @property
    def seconds_left(self) -> float:
        return max(0.0, self.deadline - self.clock())

    def add_child(self, contract: Contract, share: float) -> "Node":
        if not 0 < share < 1:
            raise ValueError("share is a part of your time, above 0 and below 1")
        name = f"{self.name}.{len(self.children) + 1}"
        self.children.append(Node(name, contract, 0.0, share, self.depth + 1, self.clock))
        return self.children[-1]

    def start_child(self, child: "Node") -> None:
        child.deadline = min(self.deadline, self.clock() + child.share * self.seconds_left)

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def problem_map(self) -> dict[str, Any]:
        own = {"name": self.name, "task": self.contract.task, "ending": self.ending}
        return own | {"value": self.value, "children": [c.problem_map() for c in self.children]}
