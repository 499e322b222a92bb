"""Extracts a block from a model's text, and checks that it has the form that its type needs.

Without these checks, a search would find texts that fool the evaluator. No code is run here.
"""

import ast
import builtins
import inspect
import re
import textwrap
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from components.logs.trace import MARKER
from components.types import Draft

SIGNATURES = {"action": "def action():", "evaluation": "def evaluation(output):"}

_KNOWN = {*dir(builtins), "ToolError"}
_CODE = re.compile(r"```|^\s*(def \w+\(|import \w|from \w+ import|print\()", re.MULTILINE)
_VERDICT = re.compile(r"^\W*(yes|no)\W*$|\(\d+(\.\d+)?%\)", re.IGNORECASE)
_OUTCOME = re.compile(r"^Output:|^The (evaluation|action) (passed|failed)", re.MULTILINE)


@dataclass(frozen=True)
class Linter:
    tools: Mapping[str, Callable[..., object]]
    require_tool: bool = False

    def check(self, kind: str, draft: Draft) -> tuple[str, str | None]:
        """Returns the block's body, and what is wrong with it or None."""
        text, *cut = MARKER.split(draft.text, maxsplit=1)
        if kind in SIGNATURES:
            body, whole = _function(text, kind)
            if not (whole or cut or draft.finished):
                return body, "it is too long"
            return body, self._code_fault(kind, body)
        if not (cut or draft.finished):
            text = "".join(re.findall(r"(?s).*[.!?](?=\s)", text))
        return text.strip(), _prose_fault(text)

    def _code_fault(self, kind: str, body: str) -> str | None:
        try:
            with warnings.catch_warnings(action="ignore"):
                compile(body, "<block>", "exec", dont_inherit=True)
                return next(self._faults(kind, ast.parse(body)), None)
        except SyntaxError as error:
            return f"it is not Python: {error.msg}"
        except (ValueError, RecursionError, MemoryError):
            return "it is not Python"

    def _faults(self, kind: str, tree: ast.Module) -> Iterator[str]:
        function = tree.body[-1] if tree.body else None
        if not (
            isinstance(function, ast.FunctionDef)
            and function.name == kind
            and len(function.args.args) == (kind == "evaluation")
        ):
            yield f"it must be one function, {SIGNATURES[kind]}"
            return
        nodes = list(ast.walk(tree))
        own = {name for node in nodes for name in _bound(node)}
        used = [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)]
        if "*" not in own:
            known = own | _KNOWN | set(self.tools)
            yield from (f"{name} is not defined" for name in used if name not in known)
        tools = {name: tool for name, tool in self.tools.items() if name not in own}
        yield from filter(None, (_misuse(n, tools) for n in nodes if isinstance(n, ast.Call)))
        if kind == "evaluation":
            returned = [node.value for node in nodes if isinstance(node, ast.Return)]
            fixed = all(value is None or isinstance(value, ast.Constant) for value in returned)
            if fixed and len({ast.dump(value) for value in returned if value}) < 2:
                yield "its result must depend on what happened"
        elif self.require_tool and tools.keys().isdisjoint(used):
            yield "it calls none of the tools"


def _function(text: str, name: str) -> tuple[str, bool]:
    """Returns the function with the imports before it, and whether other text came after it."""
    if not (start := re.search(rf"(?m)^([ \t]*)def {name}\b", text)):
        return text.strip(), True
    imports = re.findall(
        r"(?m)^(?:import \w[\w., ]*|from [\w.]+ import .+)$", text[: start.start()]
    )
    indent, rest = start[1] if start.start() else "", text[start.end(1) :]
    body, ended = rest, False
    for after in re.finditer(rf"\n{indent}(?=[^\s#)])|\n[ \t]*```", rest):
        if all(rest.count(quotes, 0, after.start()) % 2 == 0 for quotes in ('"""', "'''")):
            body, ended = rest[: after.start()], True
            break
    return "\n".join([*imports, textwrap.dedent(indent + body).rstrip()]), ended


def _bound(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Name):
        return [] if isinstance(node.ctx, ast.Load) else [node.id]
    if isinstance(node, ast.alias):
        return [node.asname or node.name.partition(".")[0]]
    names = (getattr(node, field, None) for field in ("name", "rest"))
    return [node.arg] if isinstance(node, ast.arg) else [n for n in names if isinstance(n, str)]


def _misuse(call: ast.Call, tools: Mapping[str, Callable[..., object]]) -> str | None:
    name = call.func.id if isinstance(call.func, ast.Name) else ""
    keywords = [keyword.arg for keyword in call.keywords]
    if name not in tools or None in keywords or any(isinstance(a, ast.Starred) for a in call.args):
        return None
    try:
        inspect.signature(tools[name]).bind(*call.args, **dict.fromkeys(map(str, keywords)))
    except TypeError as error:
        return f"{name}: {error}"
    return None


def _prose_fault(text: str) -> str | None:
    if _CODE.search(text):
        return "it must be prose, with no code"
    if _VERDICT.search(text):
        return "it answers a question that was not asked"
    if _OUTCOME.search(text):
        return "it makes up an outcome"
    return None if sum(map(str.isalpha, text)) >= 8 else "it must be at least a sentence"
