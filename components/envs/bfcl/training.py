"""Makes the training and proxy items, from non-live items and from requests of our own.

In training, each set of functions comes with requests to serve and requests to decline. So only
the request tells which is right, and the functions' tokens are computed once for all of them.
"""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from components.common.seeds import derive_seed
from components.envs.bfcl.item import Call, Function, Item
from components.envs.bfcl.library import HINT, NON_LIVE, Library, with_hint
from components.envs.bfcl.replies import write_call
from components.envs.listing import split_of
from components.types import Problem

WRITTEN = Path(__file__).parents[3] / "data" / "function_requests.yaml"

# Granite's system prompt tells it to say much the same, so there is little to learn but when.
_REFUSALS = {
    "unserved": "I'm sorry, but I don't have the ability to fulfill that request.",
    "incomplete": "I'm sorry, but I need more information to fulfill that request.",
}
_NEAREST = 12  # A borrowed request is one of this many that are the most like the function.
_SAME_JOB = 0.15  # Two functions that share more of their words than this may do the same.
_COMMON_STEMS = {"based", "calcu", "find", "from", "given", "retri", "speci", "using", "with"}


def train_and_proxy(library: Library) -> tuple[list[Item], list[Item]]:
    """A function's name decides its split. Non-live proxy items stay as the benchmark has them."""
    simple, irrelevant = (_by_split(library.items(category)) for category in NON_LIVE)
    written = _by_split(list(_written()))
    # A quarter of the simple items will do: the base gets nine in ten right, and they cost most.
    train = [*_contrasted(simple[0][::4], irrelevant[0]), *_among_others(written[0])]
    proxy = [*simple[1], *irrelevant[1], *written[1]]
    return train, [replace(item, gold=None) for item in proxy]


def _by_split(items: Sequence[Item]) -> tuple[list[Item], list[Item]]:
    train: list[Item] = []
    proxy: list[Item] = []
    for item in items:
        (proxy if split_of(Problem(_name(item), "")) == "proxy" else train).append(item)
    return train, proxy


def _name(item: Item) -> str:
    return str(item.functions[0]["name"])


# Non-live items


def _contrasted(simple: Sequence[Item], irrelevant: Sequence[Item]) -> Iterator[Item]:
    """Follows each simple item with a request that the same functions cannot serve.

    Every other one is joined by an irrelevance item and its function. The rest borrow the request
    of a simple item that looks related.
    """
    rng = random.Random(derive_seed("bfcl"))
    waiting = rng.sample(list(irrelevant), len(irrelevant))
    words = {item.id: _stems(_about(item)) for item in [*simple, *irrelevant]}
    names = {item.id: _stems(_name(item)) for item in simple}
    for at, item in enumerate(simple):
        assert item.answer
        alike = {key: _likeness(words[item.id], own) for key, own in words.items()}
        partner = next((other for other in waiting if not alike[other.id]), None)
        if at % 2 and partner:
            waiting.remove(partner)
            item = replace(item, functions=rng.sample(item.functions + partner.functions, 2))
        else:
            others = [other for other in simple if alike[other.id] <= _SAME_JOB]
            others = [other for other in others if names[other.id].isdisjoint(names[item.id])]
            lender = rng.choice(sorted(others, key=lambda other: -alike[other.id])[:_NEAREST])
            partner = replace(lender, id=f"borrowed_irrelevance_{at}", answer=None)
        yield replace(item, gold=write_call(gold_call(item)))
        yield replace(partner, functions=item.functions, gold=_REFUSALS["unserved"])


def _about(item: Item) -> str:
    return f"{_name(item)} {item.functions[0]['description'].removesuffix(HINT)}"


def _stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall("[a-z]{4,}", text.lower())} - _COMMON_STEMS


def _likeness(one: set[str], other: set[str]) -> float:
    return len(one & other) / (len(one | other) or 1)


def gold_call(item: Item) -> Call:
    """Takes each argument's first accepted value. An optional one must be in the prompt.

    So defaults are spelt out. Targets that left them out taught the model to drop needed arguments.
    """
    assert item.answer
    ((name, arguments),) = item.answer.items()
    parameters = next(f["parameters"] for f in item.functions if f["name"] == name)

    def chosen(value: Any, required: Sequence[str] = ()) -> Any:
        if isinstance(value, list):
            return [chosen(member) for member in value]
        if not isinstance(value, dict):
            return value
        found = {}
        for key, accepted in value.items():
            values = [option for option in accepted if option != ""]
            if "" in accepted and key not in required:
                shown = f"{item.request} {parameters['properties'].get(key, '')}".casefold()
                values = [option for option in values if _is_in(shown, option)]
            if values:
                found[key] = chosen(values[0])
        return found

    return {name: chosen(arguments, parameters["required"])}


def _is_in(text: str, value: Any) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(str(value).casefold())}(?!\w)", text))


# Our own items


def _written() -> Iterator[Item]:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    for name, entry in yaml.load(WRITTEN.read_text("utf-8"), loader).items():
        function = _function(name, entry)
        system = [{"role": "system", "content": entry["system"]}] if "system" in entry else []
        cases: list[tuple[str, Call | None, str]] = [
            (request, _answer(function, arguments), write_call(_in_full(function, arguments)))
            for request, arguments in entry["calls"].items()
        ]
        for kind, refusal in _REFUSALS.items():
            cases += [(request, None, refusal) for request in entry.get(kind, ())]
        for request, answer, gold in cases:
            category = "written_simple" if answer else "written_irrelevance"
            messages = [*system, {"role": "user", "content": request}]
            yield Item(
                f"{category}_{derive_seed(name, request):016x}", messages, [function], answer, gold
            )


def _function(name: str, entry: dict[str, Any]) -> Function:
    properties = {
        key: {"type": kind, "description": description} | dict(*more)
        for key, (kind, description, *more) in entry["parameters"].items()
    }
    required = [key for key, schema in properties.items() if "default" not in schema]
    parameters = {"type": "dict", "properties": properties, "required": required}
    return with_hint({"name": name, "description": entry["description"], "parameters": parameters})


def _answer(function: Function, arguments: dict[str, Any]) -> Call:
    """An argument that the request does not give may be left out, or have its default."""
    accepted = {}
    for key, schema in function["parameters"]["properties"].items():
        if key not in arguments:
            accepted[key] = ["", schema["default"]]
        elif isinstance(value := arguments[key], dict):
            accepted[key] = [{field: [own] for field, own in value.items()}]
        else:
            accepted[key] = [value]
    return {function["name"]: accepted}


def _in_full(function: Function, arguments: dict[str, Any]) -> Call:
    """The call with each default that is not empty spelt out, as in `gold_call`."""
    full = {
        key: arguments.get(key, schema.get("default"))
        for key, schema in function["parameters"]["properties"].items()
    }
    return {function["name"]: {k: v for k, v in full.items() if v not in (None, "", [])}}


def _among_others(items: Sequence[Item]) -> Iterator[Item]:
    """Offers a third of the functions together with one to three others."""
    functions = {_name(item): item.functions[0] for item in items}
    for item in items:
        rng = random.Random(derive_seed("bfcl", _name(item)))
        others = [function for name, function in functions.items() if name != _name(item)]
        offered = item.functions + rng.sample(others, rng.choice((0, 0, 0, 0, 0, 0, 1, 2, 3)))
        yield replace(item, functions=rng.sample(offered, len(offered)))
