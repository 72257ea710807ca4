"""Small changes to a user's code that may avoid a fault. They are made in memory only."""

from __future__ import annotations

import ast
import contextlib
import gc
import types
from dataclasses import dataclass, replace
from typing import Any, Callable, ContextManager, Iterator, Sequence
from unittest import mock

import torch

from stridefuzz._worker.locating.origins import Origins
from stridefuzz._worker.locating.places import codes_in
from stridefuzz._worker.running.case import HARNESS, Function, read_source
from stridefuzz._worker.running.pipeline import Pipeline

WRAPPINGS = {
    "contiguous": "({}).contiguous()",
    "clone": "({}).clone()",
    "disable": "torch.compiler.disable(lambda: {})()",
}


@dataclass
class Edit:
    words: str
    applied: Callable[[], ContextManager[Any]]

    def under(self, pipeline: Pipeline) -> Pipeline:
        """Eager runs the code as it was, so an edit that changes its results does not pass."""

        def run(observe: Function, program: Function, inputs: Sequence[Any]) -> Any:
            with self.applied():
                return pipeline.run(observe, program, inputs)

        return replace(pipeline, run=run)


def innermost(tree: ast.AST, kinds: Any, line: int) -> Any:
    around = [
        x for x in ast.walk(tree) if isinstance(x, kinds) and x.lineno <= line <= x.end_lineno
    ]
    return around[-1] if around else None


def change(function: ast.FunctionDef, line: int, way: str) -> tuple[int, str] | None:
    """Returns the first line that it has changed, as it now reads."""
    if way == "reshape":
        uses = (x for x in ast.walk(function) if isinstance(x, ast.Attribute) and x.attr == "view")
        views = [x for x in uses if x.lineno >= line]
        for view in views:
            view.attr = "reshape"
        return (
            (min(x.lineno for x in views), ".reshape for each .view from here on")
            if views
            else None
        )
    statement = innermost(function, (ast.Assign, ast.AugAssign, ast.Return, ast.Expr), line)
    if not statement or not statement.value:
        return None
    wrapped = ast.parse(WRAPPINGS[way].format(ast.unparse(statement.value)), mode="eval").body
    statement.value = ast.increment_lineno(wrapped, statement.lineno - 1)
    return statement.lineno, ast.unparse(statement)


def edit_of_line(file: str, line: int, way: str) -> Edit | None:
    tree = ast.parse(read_source(file))
    definition = innermost(tree, ast.FunctionDef, line)
    changed = definition and change(definition, line, way)
    if not changed:
        return None
    start = min(x.lineno for x in [definition, *definition.decorator_list])

    def is_it(code: types.CodeType) -> bool:
        return (code.co_filename, code.co_name, code.co_firstlineno) == (
            file,
            definition.name,
            start,
        )

    code = next(filter(is_it, codes_in(compile(tree, file, "exec", dont_inherit=True))))
    everything = (x for x in gc.get_objects() if type(x) is types.FunctionType)
    functions = [
        x for x in everything if is_it(x.__code__) and x.__code__.co_freevars == code.co_freevars
    ]

    @contextlib.contextmanager
    def applied() -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for function in functions:
                function.__globals__.setdefault("torch", torch)
                stack.callback(setattr, function, "__code__", function.__code__)
                function.__code__ = code
            yield

    return Edit(f"write, at {file}:{changed[0]}: {changed[1]}", applied) if functions else None


def edit_for(names: dict[str, Any], origin: dict[str, Any], way: str) -> Edit | None:
    module = Origins(names[HARNESS]).modules.get(origin["module"])
    if module is not None and type(module).__module__.startswith("torch."):
        # The line is then that of a caller, which may well run the whole model.
        if way != "disable":
            return None
        disabled = torch.compiler.disable(module.forward)
        return Edit(
            f"set forward = torch.compiler.disable(forward) in the module {origin['module']!r}",
            lambda: mock.patch.object(module, "forward", disabled),
        )
    if (origin["file"], origin["line"]) == names.get("stridefuzz_call_site"):
        return None
    with contextlib.suppress(OSError, SyntaxError, StopIteration):  # Its source is not at hand.
        return edit_of_line(origin["file"], origin["line"], way)
    return None
