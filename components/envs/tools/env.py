"""The base class of envs whose tasks are done by calling tools."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from pydantic import PositiveFloat, PositiveInt

from components.common.messages import Message
from components.envs.base import BaseEnv
from components.envs.tools.task import Task, read_tasks
from components.envs.tools.toolbox import Function, Toolbox
from components.io.bad_records import BadRecord
from components.types import Problem


class ToolEnv(BaseEnv):
    """Its problems are `Task`s. An episode earns 1 if it does its task, and -1 otherwise."""

    default_agent: ClassVar[str] = "components.agents.tools.ToolAgent"
    calls_tools: ClassVar[bool] = True

    max_turns: PositiveInt = 10
    system_prompt: str = "Use the tools, then answer."
    tool_seconds: PositiveFloat = 30
    result_characters: PositiveInt = 8000

    @abstractmethod
    def functions(self, task: Task) -> Sequence[Function]:
        """Returns the tools of one episode."""

    def succeeded(self, task: Task, messages: Sequence[Message]) -> bool:
        return task.is_done(messages)

    def toolbox(self, task: Task) -> Toolbox:
        return Toolbox(self.functions(task), self.tool_seconds, self.result_characters)

    def instructions(self) -> str:
        return self.system_prompt

    def read_problems(self, path: Path) -> list[Problem | BadRecord]:
        tasks = read_tasks(path, self.needs_criteria())
        return [task if isinstance(task, BadRecord) else task.problem() for task in tasks]

    def needs_criteria(self) -> bool:
        return True
