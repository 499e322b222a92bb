"""What an agent is asked for: a task, a schema and tests. They are kept outside the sandbox."""

import json
from dataclasses import dataclass
from typing import Any

import jsonschema

from components.sandbox import Sandbox

_MOST_TESTS, _SCHEMA_CHARACTERS, _VALUE_CHARACTERS = 32, 4000, 20_000
# A model may write the schema: these would let it fetch a URL, or stall us with a regex.
_REFUSED = ("$ref", "$dynamicRef", "pattern", "patternProperties")


@dataclass(frozen=True)
class Contract:
    task: str
    schema: dict[str, Any] | None = None  # None: no value is wanted.
    # Each is an expression, in `value`, and what it must give. The sandbox is never told that.
    tests: tuple[tuple[str, Any], ...] = ()

    @classmethod
    def checked(cls, task: str, schema: dict[str, Any] | None, tests: list[Any]) -> "Contract":
        """A test is `[expression, expected]`, or an expression that must give True."""
        if not task.strip() or len(tests) > _MOST_TESTS:
            raise ValueError(f"it needs a task, and at most {_MOST_TESTS} tests")
        pairs = [[test, True] if isinstance(test, str) else test for test in tests]
        if not all(isinstance(p, list) and len(p) == 2 and isinstance(p[0], str) for p in pairs):
            raise ValueError("a test is an expression as a string, or [expression, expected]")
        if len(text := json.dumps(schema, allow_nan=False)) > _SCHEMA_CHARACTERS:
            raise ValueError(f"the schema is over {_SCHEMA_CHARACTERS} characters")
        if refused := [word for word in _REFUSED if f'"{word}":' in text]:
            raise ValueError(f"a schema cannot use {refused[0]}; write a test")
        try:
            jsonschema.Draft202012Validator.check_schema(schema or {})
        except jsonschema.SchemaError as error:
            raise ValueError(f"the schema is not valid: {error.message}") from error
        return cls(task.strip(), schema, tuple((code, expected) for code, expected in pairs))

    def fault(self, value: Any, sandbox: Sandbox) -> str | None:
        """The tests run in a fresh process, which can change nothing and has no tools."""
        if len(json.dumps(value, allow_nan=False)) > _VALUE_CHARACTERS:
            return f"the value is over {_VALUE_CHARACTERS} characters"
        errors = jsonschema.Draft202012Validator(self.schema or {}).iter_errors(value)
        if error := next(errors, None):
            return f"the value does not meet the schema: {error.message}"
        if not self.tests:
            return None
        listed = "".join(f"        ({code}\n        ),\n" for code, _ in self.tests)
        ran = sandbox.run(f"def tests(value):\n    return [\n{listed}    ]", "tests", [value])
        if ran.error or not isinstance(ran.value, list) or len(ran.value) != len(self.tests):
            return f"the tests did not run: {ran.error or 'their results are missing'}"
        for (code, expected), found in zip(self.tests, ran.value, strict=True):
            if found != expected:
                return f"a test failed: {code} gave {found!r}"
        return None

    def reminder(self) -> str:
        wanted = f"\nfinish() takes: {json.dumps(self.schema)}" if self.schema is not None else ""
        return f"Task: {self.task}{wanted}"
