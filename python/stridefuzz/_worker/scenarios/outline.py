"""Parses Python for the minimiser. Each part is a Fragment of oracle/scenarios/minimise.h."""

from __future__ import annotations

import ast
import itertools
from typing import Any


def outline(source: str) -> list[dict[str, Any]]:
    starts = [0, *itertools.accumulate(map(len, source.encode().splitlines(True)))]

    def lines_of(nodes: list[Any]) -> tuple[int, int]:
        first = min(x.lineno for x in [nodes[0], *getattr(nodes[0], "decorator_list", ())])
        return starts[first - 1], starts[nodes[-1].end_lineno]

    def span_of(node: Any) -> tuple[int, int]:
        end = starts[node.end_lineno - 1] + node.end_col_offset
        return starts[node.lineno - 1] + node.col_offset, end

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
    for node in ast.walk(tree):
        if isinstance(node, ast.stmt):
            owners = [node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())]
            blocks = [getattr(x, y, ()) for x in owners for y in ("body", "orelse", "finalbody")]
            parts = [lines_of(list(x)) for x in blocks if x]
            fragments.append({"is_statement": True, "span": lines_of([node]), "parts": parts})
        elif isinstance(node, (ast.BinOp, ast.Call, ast.Tuple, ast.UnaryOp, ast.IfExp, ast.BoolOp)):
            parts = [span_of(x) for x in operands_of(node)]
            if node not in formatted:
                fragments.append({"is_statement": False, "span": span_of(node), "parts": parts})
    return fragments


def reformatted(source: str) -> str:
    """Without its comments. Before Python 3.9 it stays as it is."""
    return ast.unparse(ast.parse(source)) + "\n" if hasattr(ast, "unparse") else source
