"""An env of single-turn prompts from a dataset, which a user's functions score."""

import json
from contextlib import suppress
from functools import cached_property
from typing import Annotated, ClassVar, Self

from pydantic import BeforeValidator, model_validator

from components.common.errors import RollforgeError
from components.common.messages import Message, ToolSchema, text_of
from components.common.targets import Section, named_callable
from components.envs.rewards import Reward
from components.envs.rows import Row, RowsEnv
from components.io.bad_records import Unreadable
from components.io.chat_messages import read_messages, read_tools
from components.io.records import objects, string, without_nulls
from components.types import Problem

Named = Annotated[Section, BeforeValidator(named_callable)]


class PromptsEnv(RowsEnv):
    default_agent: ClassVar[str] = "components.agents.prompts.PromptAgent"
    needs_prompt: ClassVar[bool] = True

    rewards: tuple[Named, ...] = ()  # The reward functions, each as `module.name`.
    # A weight for each function, 1 by default. The reward is the weighted sum, as in TRL.
    reward_weights: tuple[float, ...] | None = None
    reward: Named | None = None  # `env.reward=f` is short for `env.rewards=[f]`.
    system_prompt: str = ""  # The system prompt of the rows that have none of their own.

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.reward) == bool(self.rewards):
            raise ValueError("name the reward functions with env.rewards=[module.f], or env.reward")
        count = len(self.functions)
        if self.reward_weights is not None and len(self.reward_weights) != count:
            raise ValueError(f"reward_weights must have {count} numbers, one for each reward")
        return self

    @cached_property
    def functions(self) -> dict[str, Reward]:
        """By name. A name that repeats is numbered."""
        found: dict[str, Reward] = {}
        for at, reward in enumerate(map(Reward, [self.reward] if self.reward else self.rewards), 1):
            name = "".join(c for c in reward.name if c.isalnum() or c == "_")
            found[f"{name}_{at}" if name in found else name] = reward
        return found

    def instructions(self) -> str:
        return self.system_prompt

    def row(self, problem: Problem) -> Row:
        """A column that only other rows have is None, as it is in a `datasets.Dataset`."""
        row = super().row(problem)
        row.update({name: None for name in self._columns if row.get(name) is None})
        if (chat := self._given_chat(row)) is not None:
            row[self.column] = chat
        return row

    def chat(self, row: Row) -> list[Message]:
        if row.get(self.column) is None:
            raise Unreadable(f"it has no {self.column}; set env.column to one of {', '.join(row)}")
        if (given := self._given_chat(row)) is None:
            chat: list[Message] = [
                {"role": "user", "content": string(row[self.column], self.column)}
            ]
        else:
            chat = read_messages(given, self.column)
        if not any(text_of(message).strip() for message in chat):
            raise Unreadable(f"{self.column} is empty")
        if chat[-1]["role"] == "assistant":
            raise Unreadable(
                f"{self.column} ends with a reply; leave that out, for the model to write"
            )
        parts = (part for m in chat if isinstance(m["content"], list) for part in m["content"])
        if other := next((part["type"] for part in parts if part["type"] != "text"), None):
            raise Unreadable(f"{self.column} holds a part of type {other}, and only text is read")
        return chat

    def tools(self, row: Row) -> list[ToolSchema] | None:
        """A `tools` column that holds no JSON schemas is a column like any other."""
        with suppress(Unreadable):
            tools = read_tools(without_nulls(objects(row.get("tools"), "tools")))
            return tools if tools and all("function" in tool for tool in tools) else None
        return None

    def calls_tools(self) -> bool:
        with suppress(RollforgeError):  # It is reported when the run starts.
            if "tools" in map(str.lower, self._columns):
                rows = (self.row(problem) for own in self._problems.values() for problem in own)
                return any(map(self.tools, rows))
        return False

    def prompt_key(self, row: Row) -> str:
        chat = self.chat(row)
        if chat[0]["role"] == "system" and chat[0]["content"] == self.system_prompt:
            del chat[0]
        return text_of(chat[0]) if len(chat) == 1 else json.dumps(chat, ensure_ascii=False)

    def _given_chat(self, row: Row) -> list[Message] | None:
        """The prompt, if it is a chat. A CSV cell holds one as JSON."""
        prompt = row[self.column]
        if isinstance(prompt, list):
            return objects(prompt, self.column)
        with suppress(Unreadable):
            if str(prompt).lstrip().startswith("[") and (chat := objects(prompt, self.column)):
                return chat if all("role" in message for message in chat) else None
        return None

    @cached_property
    def _columns(self) -> list[str]:
        """Of a sample of the rows, which is spread over each file."""
        some = (p for own in self._problems.values() for p in own[:: 1 + len(own) // 2000])
        return list({name: None for problem in some for name in json.loads(problem.text)})
