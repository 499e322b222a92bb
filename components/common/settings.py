"""The base class of typed settings, their error messages, and helpers for nested dictionaries."""

import difflib
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError, model_validator
from pydantic_core import PydanticCustomError

Phrase = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Settings(BaseModel):
    """Settings are immutable, and refuse unknown keys, NaN, and `true` in place of a number."""

    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, validate_default=True
    )

    # These fields change speed, memory or placement but no result, so editing one reruns nothing.
    not_in_cache_key: ClassVar[tuple[str, ...]] = ()

    def cache_key_fields(self) -> list[str]:
        return [name for name in type(self).model_fields if name not in self.not_in_cache_key]

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        for key, value in data.items() if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                context = {"key": key, "hint": suggest(str(key), cls.model_fields)}
                raise PydanticCustomError("key", "unknown setting; {hint}", context)
            takes_bool = cls.model_fields[key].annotation in (bool, bool | None, Any)
            if isinstance(value, bool) and not takes_bool:
                raise PydanticCustomError("key", "cannot be true or false", {"key": key})
        return data


def suggest(name: str, known: Iterable[str]) -> str:
    options = sorted(known)
    if close := difflib.get_close_matches(name, options, n=1, cutoff=0.75):
        return f"did you mean {close[0]}?"
    return f"choose from {', '.join(options)}" if options else "there are none to choose from"


def explain(error: ValidationError) -> str:
    """Formats the first validation error as `dotted.key=value: cause`."""
    fault = error.errors()[0]
    keys = [str(part) for part in fault["loc"] if "[" not in str(part)]  # Skip union types' names.
    if fault["type"] == "key":
        keys.append(str(fault["ctx"]["key"]))
    value = "" if isinstance(fault["input"], dict) else f"={fault['input']}"
    cause = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return f"{'.'.join(keys)}{value}: {cause}" if keys else cause


def merged(settings: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    result = dict(settings)
    for key, value in overrides.items():
        nested = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if nested else value
    return result


def flattened(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        nested = isinstance(value, dict) and value
        flat |= flattened(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat


def changes(first: dict[str, Any], other: dict[str, Any]) -> dict[str, list[Any]]:
    """Returns `{key: [first's value, other's]}`. A changed `_target_` counts as one change."""
    keys = [key for key in {**first, **other} if first.get(key) != other.get(key)]
    swapped = tuple(key.removesuffix("_target_") for key in keys if key.endswith("._target_"))
    keys = [key for key in keys if key.endswith("._target_") or not key.startswith(swapped)]
    return {key: [first.get(key), other.get(key)] for key in sorted(keys)}
