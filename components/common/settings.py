"""The base class of typed settings, their error messages, and helpers for nested dictionaries."""

import difflib
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar

from pydantic import (
    BaseModel,
    ConfigDict,
    StringConstraints,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails, InitErrorDetails, PydanticCustomError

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
        """The other keys are still checked, so that one error names every mistake."""
        given = data if isinstance(data, dict) else {}
        wrong = {key: cause for key in given if (cause := cls._fault_of(key, given[key]))}
        if not wrong:
            return data
        faults: list[Any] = [((str(key),), cause, {}) for key, cause in wrong.items()]
        try:
            cls.model_validate({key: value for key, value in given.items() if key not in wrong})
        except ValidationError as error:
            # A key that is missing, or settings that clash, may only follow from those left out.
            own = (f for f in error.errors() if f["loc"] and f["type"] != "missing")
            faults += [(_place(fault), fault["msg"], fault["input"]) for fault in own]
        details = [
            InitErrorDetails(
                type=PydanticCustomError("setting", "{cause}", {"cause": cause}),
                loc=at,
                input=value,
            )
            for at, cause, value in faults
        ]
        raise ValidationError.from_exception_data(cls.__name__, details)

    @classmethod
    def _fault_of(cls, key: Any, value: Any) -> str | None:
        if key not in cls.model_fields:
            return f"unknown setting; {suggest(str(key), cls.model_fields)}"
        takes_bool = cls.model_fields[key].annotation in (bool, bool | None, Any)
        return "cannot be true or false" if isinstance(value, bool) and not takes_bool else None


def suggest(name: str, known: Iterable[str]) -> str:
    options = sorted(known)
    if close := difflib.get_close_matches(name, options, n=1, cutoff=0.75):
        return f"did you mean {close[0]}?"
    return f"choose from {', '.join(options)}" if options else "there are none to choose from"


def explain(error: ValidationError) -> str:
    """Formats the first validation error as `dotted.key=value: cause`."""
    return mistakes(error)[0]


def mistakes(error: ValidationError) -> list[str]:
    """One line for each key that is wrong. Of a union's complaints about a key, only the first."""
    lines: dict[tuple[str, ...], str] = {}
    for fault in error.errors():
        keys = _place(fault)
        if any(keys[: len(earlier)] == earlier for earlier in lines):
            continue
        value = "" if isinstance(fault["input"], dict) else f"={fault['input']}"
        cause = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
        lines[keys] = f"{'.'.join(keys)}{value}: {cause}" if keys else cause
    return list(lines.values())


def _place(fault: ErrorDetails) -> tuple[str, ...]:
    keys = [str(part) for part in fault["loc"] if "[" not in str(part)]  # Skip union types' names.
    return (*keys, str(fault["ctx"]["key"])) if fault["type"] == "key" else tuple(keys)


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
