"""The base class of envs whose tasks are done by calling tools, and the env of a user's own."""

from abc import abstractmethod
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from components.common.errors import RollforgeError
from components.common.messages import Message
from components.common.settings import Phrase
from components.common.targets import Section, named_function, resolve
from components.envs.base import BaseEnv
from components.envs.tools.mcp import McpServer
from components.envs.tools.task import Task, read_tasks
from components.envs.tools.toolbox import Function, Toolbox
from components.io.bad_records import BadRecord, split_off_bad
from components.io.text_files import user_path
from components.types import Problem

Named = Annotated[Section, BeforeValidator(named_function)]
OneOrMore = Annotated[
    tuple[Phrase, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)
]


class ToolEnv(BaseEnv):
    """Its problems are `Task`s. An episode earns 1 if it does its task, and -1 otherwise."""

    default_agent: ClassVar[str] = "components.agents.tools.ToolAgent"

    max_turns: PositiveInt = 10
    # The instructions, which come before each task.
    system_prompt: str = "Use the tools, then answer."
    # A call that takes longer ends with an error, which the model is shown.
    tool_seconds: PositiveFloat = 30
    result_characters: PositiveInt = 8000  # A longer result of a tool is cut to this length.

    @abstractmethod
    def functions(self, task: Task) -> Sequence[Function]:
        """Returns the tools of one episode."""

    def calls_tools(self) -> bool:
        return True

    def succeeded(self, task: Task, messages: Sequence[Message]) -> bool:
        return task.is_done(messages)

    def toolbox(self, task: Task) -> Toolbox:
        return Toolbox(self.functions(task), self.tool_seconds, self.result_characters)

    @asynccontextmanager
    async def open_toolbox(self, task: Task) -> AsyncIterator[Toolbox]:
        """Keeps the tools, and any servers behind them, available for one episode."""
        yield self.toolbox(task)

    def instructions(self) -> str:
        return self.system_prompt

    def read_problems(self, path: Path) -> list[Problem | BadRecord]:
        tasks = read_tasks(path, self.needs_criteria())
        return [task if isinstance(task, BadRecord) else task.problem() for task in tasks]

    def needs_criteria(self) -> bool:
        return True


class OwnTasksEnv(ToolEnv):
    """A user's own tool functions and MCP servers, and a file of tasks."""

    tasks: str = Field(min_length=1)  # The path of the file of tasks.
    tools: tuple[Named, ...] = ()  # Your tools, each as `module.name`.
    mcp: OneOrMore = ()  # MCP servers, each as its URL or as the command line that starts it.
    # A function of yours. If set, `check(task, messages)` must also return true.
    check: Named | None = None
    # Up to this share of the tasks may be unreadable, and are set aside.
    max_bad_share: float = Field(0.2, ge=0, le=1)

    def functions(self, task: Task) -> Sequence[Function]:
        return [resolve(tool)[0] for tool in self.tools]

    @asynccontextmanager
    async def open_toolbox(self, task: Task) -> AsyncIterator[Toolbox]:
        toolbox = self.toolbox(task)
        async with AsyncExitStack() as stack:
            for server in self._servers:
                connection = await stack.enter_async_context(server.connected())
                for schema in connection.schemas:
                    runner = partial(connection.call, schema["function"]["name"], self.tool_seconds)
                    toolbox.add(schema, runner, server.setting)
            yield toolbox

    def check_ready(self) -> None:
        for server in self._servers:
            server.check_ready()

    def succeeded(self, task: Task, messages: Sequence[Message]) -> bool:
        done = task.is_done(messages)
        return done and (self.check is None or bool(resolve(self.check)[0](task, messages)))

    def needs_criteria(self) -> bool:
        return self.check is None

    def files(self) -> list[Path]:
        return [user_path(self.tasks), *(path for s in self._servers for path in s.scripts())]

    def all_problems(self) -> list[Problem]:
        return self._problems

    def warnings(self) -> list[str]:
        repeats = len(self._problems) - len({problem.id for problem in self._problems})
        note = f"{self.tasks}: {repeats} tasks repeat another's prompt, and only the last is used"
        return [note] if repeats else []

    @cached_property
    def _servers(self) -> list[McpServer]:
        return [McpServer(address) for address in self.mcp]

    @cached_property
    def _problems(self) -> list[Problem]:
        found = self.read_problems(user_path(self.tasks))
        problems: list[Problem] = split_off_bad(found, self.max_bad_share, "env")[0]
        if not problems:
            raise RollforgeError(f"env.tasks={self.tasks}: the file holds no task")
        return problems
