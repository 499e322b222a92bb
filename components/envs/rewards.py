"""Users' reward functions, in TRL's form or as `f(reply, row)`, sync or async."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

from components.common.messages import Message
from components.common.targets import Section, resolve
from components.common.user_code import call
from components.envs.rows import Row
from components.types import Ids

_TRL_NAMES = {"prompts", "completions", "completion_ids"}


@dataclass(frozen=True)
class Answer:
    """One reply to a row's prompt."""

    text: str
    message: Message
    ids: Ids


class Reward:
    def __init__(self, section: Section) -> None:
        """Settings are given to the function with each call or, if it makes rewards, once."""
        function, settings = resolve(section)
        self.name = str(getattr(function, "__name__", section["_target_"].rpartition(".")[2]))
        if settings or inspect.isclass(function):
            is_maker = inspect.isclass(function) or _binds(function, settings)
            function = function(**settings) if is_maker else partial(function, **settings)
        self._function: Callable[..., Any] = function
        self._parameters = inspect.signature(_undecorated(function)).parameters
        named = {name for name, p in self._parameters.items() if p.kind != p.VAR_KEYWORD}
        self._takes_any = len(named) < len(self._parameters)
        self.takes_batches = "row" not in named and (not named or bool(named & _TRL_NAMES))
        if not self.takes_batches and not _binds(function, {}, "reply", "row"):
            raise ValueError(
                f"{self.name}{inspect.signature(function)} is no reward function; write "
                f"{self.name}(prompts, completions, **columns) or {self.name}(reply, row)"
            )

    async def __call__(self, answers: Sequence[Answer], row: Row, column: str, step: int) -> Any:
        """Returns a value for each answer. Unless it `takes_batches`, there must be just one."""
        if not self.takes_batches:
            return [await call(self._function, answers[0].text, row)]
        values = await call(self._function, **self._arguments(answers, row, column, step))
        if isinstance(values, str | dict) or not hasattr(values, "__len__"):
            raise TypeError(f"{self.name} must return a list, with a reward for each completion")
        if len(values) != len(answers):
            raise TypeError(f"{self.name} must return as many rewards as there are completions")
        return values

    def _arguments(
        self, answers: Sequence[Answer], row: Row, column: str, step: int
    ) -> dict[str, Any]:
        """What TRL's `GRPOTrainer` passes, less whatever the function has no parameter for."""
        is_chat = not isinstance(row[column], str)
        names = {*row, *(name.strip().lower() for name in row)} - {column, "completion"}
        names |= {name for name in self._parameters if row.get(name) is not None}
        arguments = {name: [row[name]] * len(answers) for name in sorted(names)} | {
            "prompts": [row[column]] * len(answers),
            "completions": [[a.message] if is_chat else a.text for a in answers],
            "completion_ids": [list(answer.ids) for answer in answers],
            "trainer_state": SimpleNamespace(global_step=step),
            "log_extra": _ignore,
            "log_metric": _ignore,
        }
        return {k: v for k, v in arguments.items() if self._takes_any or k in self._parameters}


def _undecorated(function: Callable[..., Any]) -> Callable[..., Any]:
    """Without `functools.wraps`, a decorator hides the signature behind `*args, **kwargs`."""
    kinds = [parameter.kind.name for parameter in inspect.signature(function).parameters.values()]
    if kinds == ["VAR_POSITIONAL", "VAR_KEYWORD"] and inspect.isfunction(function):
        inner = list(
            filter(inspect.isfunction, inspect.getclosurevars(function).nonlocals.values())
        )
        return _undecorated(inner[0]) if len(inner) == 1 and inner[0] is not function else function
    return function


def _binds(function: Callable[..., Any], keywords: dict[str, Any], *arguments: Any) -> bool:
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except TypeError:
        return False
    return True


def _ignore(*_: Any, **__: Any) -> None:
    """Stands in for TRL's logging callbacks."""
