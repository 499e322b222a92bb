"""What a built-in task is made of. Its state stays outside the sandbox."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar


class World(ABC):
    task: ClassVar[str]
    tools: ClassVar[tuple[str, ...]]  # Its methods. One that raises has changed nothing.
    kits: ClassVar[tuple[str, ...]] = ()  # What else it needs, by the names that `use` takes.

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.solved: bool | None = None  # None until it ends.
        self.files: Mapping[str, str] = {}
        self.tests: Sequence[Any] = ()
        self.begin()

    @abstractmethod
    def begin(self) -> None:
        """Draw the problem."""

    @abstractmethod
    def observe(self) -> str: ...

    def functions(self) -> list[Callable[..., Any]]:
        return [getattr(self, name) for name in self.tools]
