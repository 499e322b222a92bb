"""The state that the agents of one episode share: the sandbox, world, tools and call tree.

The docstrings of the tool functions below are shown to the model.
"""

import inspect
import random
from collections.abc import Callable
from functools import wraps
from typing import Any

from pydantic import validate_call

from components.agents.weave.call_tree import Node
from components.agents.weave.contract import Contract
from components.agents.weave.editor import Editor
from components.agents.weave.memory import Memory
from components.common.settings import suggest
from components.envs.weave import WeaveEnv
from components.envs.weave.world import World
from components.envs.weave.worlds import WORLDS
from components.logs.trace import MAIN
from components.sandbox import Folder, Sandbox

Tool = Callable[..., Any]

_TOOL_SETS = ("editor", "memory", "subagents")
_READ_ONLY = ("view", "search", "recall", "problem_map")  # An evaluation may call only these.


class Workspace:
    def __init__(
        self, env: WeaveEnv, folder: Folder, seed: int, clock: Callable[[], float]
    ) -> None:
        self._env, self._seed = env, seed
        self.sandbox = Sandbox(folder, env.limits, isolated=env.sandbox != "none")
        self.root = Node(MAIN, Contract(""), clock() + env.seconds, clock=clock)
        self.world: World | None = None
        self.memory: Memory | None = None
        self._shared: list[Tool] = []
        self._delegates = False

    def setup_tools(self) -> dict[str, Tool]:
        return _named([self.use, self.task])

    def tools(self, node: Node, read_only: bool = False) -> dict[str, Tool]:
        functions = [*self._shared, *self._ending_tools(node), *self._tree_tools(node)]
        return _named([f for f in functions if not read_only or f.__name__ in _READ_ONLY])

    def manual(self, node: Node) -> str:
        """Returns a line for each tool, with its signature and docstring."""
        lines = []
        for name, tool in self.tools(node).items():
            parameters = inspect.signature(tool).parameters.values()
            listed = ", ".join(str(p.replace(annotation=p.empty)) for p in parameters)
            lines.append(f"{name}({listed}): {inspect.getdoc(tool)}")
        return "\n".join(lines)

    def use(self, *names: str) -> None:
        for name in names:
            if name == "editor":
                editor = Editor(self.sandbox.folder)
                self._shared += [editor.view, editor.search, editor.edit, editor.patch]
            elif name == "memory":
                self.memory = Memory(self._env.memory)
                self._shared += [self.memory.recall, self.memory.note]
            elif name == "subagents":
                self._delegates = True
            elif name in WORLDS and self.world is None:
                self._enter(WORLDS[name](random.Random(self._seed)))
            else:
                known = [*_TOOL_SETS, *(() if self.world else WORLDS)]
                raise ValueError(f"cannot use {name}; {suggest(name, known)}")

    def task(
        self, text: str, schema: dict[str, Any] | None = None, tests: list[Any] | None = None
    ) -> None:
        if schema is None and not (tests or self.world):
            raise ValueError("give it a schema or tests, so that it can end")
        own = list(map(list, self.root.contract.tests))
        self.root.contract = Contract.checked(text, schema, [*own, *(tests or ())])

    def _enter(self, world: World) -> None:
        def until_it_ends(function: Tool) -> Tool:
            @wraps(function)
            def call(*arguments: Any, **keywords: Any) -> Any:
                if world.solved is not None:
                    return "The task has ended."
                return function(*arguments, **keywords)

            return call

        if self.root.contract.task:
            raise ValueError("use a built-in task before you call task(), which adds to it")
        self.world = world
        self._shared += map(until_it_ends, world.functions())
        self.use(*world.tool_sets)
        self.root.contract = Contract.checked(world.task, None, list(world.tests))
        for name, text in world.files.items():
            self.sandbox.folder.write(name, text)

    def _ending_tools(self, node: Node) -> list[Tool]:
        def submit(value: Any) -> str | None:
            if node.ending is not None:
                return None
            fault = node.contract.fault(value, self.sandbox, node.seconds_left)
            if not (fault := fault or (None if node.seconds_left else "the time is up")):
                node.ending, node.value = "done", value
            return fault

        def finish(value: Any) -> str:
            """Return your result. It must meet the schema and the tests."""
            if fault := submit(value):
                raise ValueError(fault)
            return "accepted"

        def run_tests() -> str:
            """The task ends when they pass."""
            return submit(None) or "all passed"

        if node.contract.schema is not None:
            return [finish]
        return [run_tests] if node.contract.tests else []

    def _tree_tools(self, node: Node) -> list[Tool]:
        def delegate(
            task: str, schema: dict[str, Any], tests: list[Any] | None = None, share: float = 0.5
        ) -> str:
            """Start a subagent after this action, with a share of your time."""
            if sum(1 for _ in self.root.walk()) > self._env.max_subagents:
                raise ValueError(f"an episode has at most {self._env.max_subagents} subagents")
            return node.add_child(Contract.checked(task, schema, tests or []), share).name

        def problem_map() -> dict[str, Any]:
            """What each agent was asked, and what it returned."""
            return self.root.problem_map()

        if not self._delegates:
            return []
        return [delegate, problem_map] if node.depth < self._env.max_depth else [problem_map]


def _named(functions: list[Tool]) -> dict[str, Tool]:
    def checking(function: Tool) -> Tool:
        return wraps(function)(lambda *a, **k: validate_call(function)(*a, **k))

    return {function.__name__: checking(function) for function in functions}
