"""Questions about a shop's goods. Each has its own random figures, so only tools can answer it."""

import ast
import operator
import random
from collections.abc import Sequence
from typing import Any, Literal, get_args

from pydantic import Field, PositiveInt

from components.envs.tools.env import ToolEnv
from components.envs.tools.task import Task
from components.envs.tools.toolbox import Function
from components.types import Problem

Kind = Literal["lookup", "arithmetic", "total", "difference", "compare"]

_COLOURS = "red blue green black white yellow orange purple grey brown pink silver"
_GOODS = (
    "kettle lamp chair table clock mirror basket pillow blanket ladder hammer bucket candle carpet "
    "helmet jacket wallet guitar camera bottle pencil folder sofa drum tent rope towel plate spoon "
    "hat scarf belt kite vase"
)
_ASK = {
    "price": ("What does the {} cost?", "How much is the {}?"),
    "weight": ("How heavy is the {}?", "What does the {} weigh?"),
    "stock": ("How many of the {} are left?", "What is our supply of the {}?"),
}
_WORDS = {"+": "plus", "-": "minus", "*": "times"}
_MORE = {"price": ("cheaper", "dearer"), "weight": ("lighter", "heavier")}
_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


class ShopEnv(ToolEnv):
    max_turns: PositiveInt = 6
    # The types of question that are asked.
    types: tuple[Kind, ...] = Field(get_args(Kind), min_length=1)

    def draw(self, rng: random.Random) -> Problem:
        return _draw(rng, rng.choice(self.types)).problem()

    def functions(self, task: Task) -> Sequence[Function]:
        def lookup(item: str, field: Literal["price", "weight", "stock"]) -> int:
            """Look up an item."""
            if (figures := task.data["goods"].get(item.strip().lower())) is None:
                raise LookupError(f"the shop has no {item}")
            return int(figures[field])

        return lookup, calculate


def calculate(expression: str) -> float:
    """Do arithmetic."""
    if len(expression) > 200:
        raise ValueError("the expression is too long")
    return _value(ast.parse(expression.strip(), mode="eval").body)


def _value(node: ast.expr) -> Any:
    if isinstance(node, ast.Constant) and type(node.value) in (int, float):
        return node.value
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return -_value(node.operand)
    if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
        return _OPERATORS[type(node.op)](_value(node.left), _value(node.right))
    raise ValueError("use only numbers, brackets and + - * /")


def _draw(rng: random.Random, kind: Kind) -> Task:
    """The task's `data` holds the figures, and the parts of the question for the scripted model."""
    if kind == "arithmetic":
        x, sign, y = rng.randint(100, 999), rng.choice(list(_WORDS)), rng.randint(11, 99)
        answer = str(calculate(f"{x} {sign} {y}"))
        data = {"goods": {}, "items": [], "numbers": [x, y], "sign": sign}
        return Task(f"What is {x} {_WORDS[sign]} {y}?", kind, answer, (), (), ["calculate"], data)

    a, b = (f"{rng.choice(_COLOURS.split())} {noun}" for noun in rng.sample(_GOODS.split(), 2))
    figures = rng.sample(range(10, 100), 6)
    goods = {a: dict(zip(_ASK, figures, strict=False))}
    goods[b] = dict(zip(_ASK, figures[3:], strict=True))
    field = rng.choice(list(_ASK if kind == "lookup" else _MORE))
    low, high = sorted(goods, key=lambda item: goods[item][field])
    forbidden: list[str] = []
    if kind == "lookup":
        prompt, answer = rng.choice(_ASK[field]).format(a), str(goods[a][field])
        parts: dict[str, Any] = {"items": [a]}
    elif kind == "total":
        count, verb = rng.randint(2, 19), "cost" if field == "price" else "weigh"
        prompt, answer = f"What do {count} of the {a} {verb}?", str(count * goods[a][field])
        parts = {"items": [a], "numbers": [count], "sign": "*"}
    elif kind == "difference":
        less = rng.random() < 0.5
        first, second = (low, high) if less else (high, low)
        prompt = f"How much {_MORE[field][not less]} is the {first} than the {second}?"
        answer = str(goods[high][field] - goods[low][field])
        parts = {"items": [first, second], "sign": "-"}
    else:
        less = rng.random() < 0.5
        prompt = f"Which is {_MORE[field][not less]}, the {a} or the {b}?"
        answer, forbidden = (low, [high]) if less else (high, [low])
        parts = {"items": [a, b]}
    data = {"goods": goods, "field": field, **parts}
    return Task(prompt, kind, answer, (), forbidden, ["lookup"], data)
