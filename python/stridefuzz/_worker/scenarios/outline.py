"""Parses Python for the minimiser. Each part is a Fragment of oracle/scenarios/minimise.h."""

from __future__ import annotations

import ast
import contextlib
import itertools
from typing import Any


def is_for_effect(node: ast.stmt) -> bool:
    if isinstance(node, ast.Assign):
        return any(isinstance(x, (ast.Attribute, ast.Subscript)) for x in node.targets)
    return isinstance(node, (ast.Expr, ast.AugAssign, ast.Delete))


def blocks_of(node: ast.AST) -> list[list[ast.stmt]]:
    owners = [node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())]
    blocks = [getattr(x, y, None) for x in owners for y in ("body", "orelse", "finalbody")]
    return [x for x in blocks if x and isinstance(x, list)]


def seeds_tensors(node: ast.AST) -> bool:
    """Without that, a case that needs its own values would show its bug only by luck."""
    callee = getattr(getattr(node, "value", node), "func", None)
    return getattr(callee, "attr", None) == "manual_seed"


def outline(source: str) -> list[dict[str, Any]]:
    text = source.encode()
    starts = [0, *itertools.accumulate(map(len, text.splitlines(True)))]

    def lines_of(nodes: list[Any]) -> tuple[int, int]:
        first = min(x.lineno for x in [nodes[0], *getattr(nodes[0], "decorator_list", ())])
        return starts[first - 1], starts[nodes[-1].end_lineno]

    def span_of(node: Any) -> tuple[int, int]:
        end = starts[node.end_lineno - 1] + node.end_col_offset
        return starts[node.lineno - 1] + node.col_offset, end

    def text_before(node: ast.stmt) -> bytes:
        return text[starts[node.lineno - 1] : span_of(node)[0]]

    def operands_of(node: ast.AST) -> list[ast.AST]:
        """A method's own object is one too, and the name of a function is none."""
        parts = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Call):
            parts[:1] = ast.iter_child_nodes(node.func)
        return [x for x in parts if isinstance(x, ast.expr) and getattr(x, "id", "") != "torch"]

    fragments = []
    tree = ast.parse(source)
    # An older Python has no places for what is inside a format string.
    formatted = {y for x in ast.walk(tree) if isinstance(x, ast.JoinedStr) for y in ast.walk(x)}
    # What follows a colon or a semicolon has no lines of its own.
    inline = {x for x in ast.walk(tree) if isinstance(x, ast.stmt) and text_before(x).strip()}
    alone = {x[0] for node in ast.walk(tree) for x in blocks_of(node) if len(x) == 1}
    for node in ast.walk(tree):
        if node in inline or seeds_tensors(node):
            continue
        if isinstance(node, ast.stmt):
            # A function's body means nothing in the place of its definition.
            is_definition = isinstance(node, (ast.FunctionDef, ast.ClassDef))
            blocks = [x for x in blocks_of(node) if x[0] not in inline and not is_definition]
            fragments.append(
                {
                    "is_statement": True,
                    "span": lines_of([node]),
                    "parts": [lines_of(x) for x in blocks],
                    "is_for_effect": is_for_effect(node),
                    "is_alone": node in alone,
                }
            )
        elif isinstance(node, (ast.BinOp, ast.Call, ast.Tuple, ast.UnaryOp, ast.IfExp, ast.BoolOp)):
            parts = [span_of(x) for x in operands_of(node)]
            if node not in formatted:
                fragments.append({"is_statement": False, "span": span_of(node), "parts": parts})
    return fragments


def literals_in(source: str) -> dict[str, Any]:
    """The numbers that it spells, as text since JSON has no NaN, and its attributes of `torch`."""
    numbers: set[object] = set()
    names: set[str] = set()
    for node in ast.walk(ast.parse(source)):
        owner = getattr(getattr(node, "value", None), "id", None)
        if isinstance(node, ast.Attribute) and owner in ("torch", "math"):
            (numbers if node.attr in ("nan", "inf") else names).add(node.attr)
        elif isinstance(node, ast.Call) and getattr(node.func, "id", None) == "float":
            numbers.update(x.value for x in node.args if isinstance(x, ast.Constant))
        elif isinstance(node, (ast.Constant, ast.UnaryOp)):
            with contextlib.suppress(ValueError):
                numbers.update(map(repr, filter(is_number, [ast.literal_eval(node)])))
    return {"numbers": sorted(map(str, numbers)), "names": sorted(names)}


def is_number(x: Any) -> bool:
    return type(x) in (int, float)


def result_of(function: ast.FunctionDef) -> ast.expr | None:
    """The one expression that its body comes down to, if that uses none of its parameters."""
    *before, last = function.body
    result = last.value if isinstance(last, ast.Return) else None
    if len(before) == 1 and isinstance(before[0], ast.Assign) and isinstance(result, ast.Name):
        names = [getattr(x, "id", None) for x in before[0].targets]
        result, before = (before[0].value, []) if names == [result.id] else (None, before)
    if before or not result or function.decorator_list:
        return None
    parameters = {x.arg for x in ast.walk(function.args) if isinstance(x, ast.arg)}
    return None if parameters & {getattr(x, "id", None) for x in ast.walk(result)} else result


def inline_yielded_functions(scenario: ast.FunctionDef) -> None:
    """Those whose only use is `yield function()`, by the scenario itself."""
    yields = [x.value for x in scenario.body if isinstance(x, ast.Expr)]
    for function in [x for x in scenario.body if isinstance(x, ast.FunctionDef)]:
        plain = f"(yield {function.name}())"
        own = [x for x in yields if isinstance(x, ast.Yield) and ast.unparse(x) == plain]
        uses = sum(getattr(x, "id", None) == function.name for x in ast.walk(scenario))
        if own and len(own) == uses and (result := result_of(function)):
            scenario.body.remove(function)
            for each in own:
                each.value = result


def reformatted(source: str, is_scenario: bool = False) -> str:
    """Without its comments. Before Python 3.9 it stays as it is."""
    if not hasattr(ast, "unparse"):
        return source
    tree = ast.parse(source)
    for node in tree.body if is_scenario else ():
        if isinstance(node, ast.FunctionDef):
            inline_yielded_functions(node)
    return ast.unparse(tree) + "\n"
