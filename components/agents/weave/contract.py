"""An agent's task, with the schema and tests that its result must pass outside its sandbox."""

import ast
import json
from dataclasses import dataclass
from typing import Any

import jsonschema

from components.sandbox import Sandbox

# An expression in `value`, and its expected result, which the sandbox never sees.
Test = tuple[str, Any]

_MOST_TESTS, _TASK_CHARACTERS, _SCHEMA_CHARACTERS = 32, 4000, 4000
_VALUE_CHARACTERS, _VALUE_DEPTH = 20_000, 16  # These limits keep traces readable.
# A model may write the schema, and these keywords could fetch a URL or stall the validator.
_REFUSED: tuple[str, ...] = ("$ref", "$dynamicRef", "pattern", "patternProperties")
_REFUSED += ("unevaluatedItems", "unevaluatedProperties")


@dataclass(frozen=True)
class Contract:
    task: str
    schema: dict[str, Any] | None = None  # None means that the task returns no value.
    tests: tuple[Test, ...] = ()

    @classmethod
    def checked(cls, task: str, schema: dict[str, Any] | None, tests: list[Any]) -> "Contract":
        """Validates the parts. A test is `[expression, expected]`, or just a true expression."""
        if not 0 < len(task.strip()) <= _TASK_CHARACTERS or len(tests) > _MOST_TESTS:
            raise ValueError(
                f"give a task of up to {_TASK_CHARACTERS} characters, and up to {_MOST_TESTS} tests"
            )
        pairs = tuple(map(_test, tests))
        if len(text := json.dumps(schema, allow_nan=False)) > _SCHEMA_CHARACTERS:
            raise ValueError(f"the schema is over {_SCHEMA_CHARACTERS} characters")
        if refused := [word for word in _REFUSED if f'"{word}":' in text]:
            raise ValueError(f"a schema cannot use {refused[0]}; write a test")
        try:
            jsonschema.Draft202012Validator.check_schema(schema or {})
        except jsonschema.SchemaError as error:
            raise ValueError(f"the schema is not valid: {error.message}") from error
        return cls(task.strip(), schema, pairs)

    def fault(self, value: Any, sandbox: Sandbox, seconds: float) -> str | None:
        """Returns what is wrong with `value`, or None. Tests run read-only, in a fresh process."""
        if len(json.dumps(value, allow_nan=False)) > _VALUE_CHARACTERS:
            return f"the value is over {_VALUE_CHARACTERS} characters"
        if _depth(value) > _VALUE_DEPTH:
            return f"the value is nested more than {_VALUE_DEPTH} deep"
        errors = jsonschema.Draft202012Validator(self.schema or {}).iter_errors(value)
        if error := next(errors, None):
            return f"the value does not meet the schema: {error.message}"
        # The agent's files could forge a True, so tests that expect True cannot import them.
        for imports in (False, True):
            tests = [test for test in self.tests if (test[1] is not True) == imports]
            if tests and (fault := self._failed(tests, value, sandbox, seconds, imports)):
                return fault
        return None

    def _failed(
        self, tests: list[Test], value: Any, sandbox: Sandbox, seconds: float, imports: bool
    ) -> str | None:
        listed = "".join(f"        ({code}\n        ),\n" for code, _ in tests)
        program = f"def tests(value):\n    return [\n{listed}    ]"
        ran = sandbox.run(program, "tests", [value], seconds=seconds, imports=imports)
        if ran.error or not isinstance(ran.value, list) or len(ran.value) != len(tests):
            return f"the tests did not run: {ran.error or 'their results are missing'}"
        for test, found in zip(tests, ran.value, strict=True):
            # A test that expects True is not quoted, because its text may hold the answer.
            if found != test[1]:
                detail = f": {test[0]} gave {found!r}" if imports else ""
                return f"test {self.tests.index(test) + 1} failed{detail}"
        return None

    def reminder(self) -> str:
        wanted = f"\nfinish() takes: {json.dumps(self.schema)}" if self.schema is not None else ""
        return f"Task: {self.task}{wanted}"


def _test(given: Any) -> Test:
    match [given, True] if isinstance(given, str) else given:
        case [str(code), expected] if len(code) <= _TASK_CHARACTERS:
            try:
                ast.parse(code.strip(), mode="eval")
            except SyntaxError as error:
                raise ValueError(f"the test {code} is not a Python expression") from error
            return code, expected
    raise ValueError("a test is an expression as a string, or [expression, expected]")


def _depth(value: Any) -> int:
    members = value.values() if isinstance(value, dict) else value
    return 1 + max(map(_depth, members), default=0) if isinstance(value, dict | list) else 0
