"""Runs a function of Triton's as Python, with the meaning that Triton's compiler gives it."""

import ast
import functools
import types
from typing import Any, Callable, Dict, List

import triton.language as tl
from triton.runtime import interpreter

from .basics import SimulatorLimit

MOST_TURNS = 10_000


def assigned(value: Any) -> Any:
    return interpreter.interpreter_semantic.to_tensor(value, False)


def holds(condition: Any) -> bool:
    return bool(condition.handle.data.item() if isinstance(condition, tl.tensor) else condition)


def negated(value: Any) -> Any:
    return value == 0 if isinstance(value, tl.tensor) else not value


def joined(is_and: bool, *operands: Callable[[], Any]) -> Any:
    """Only a constant cuts `and` and `or` short."""
    tensors: List[Any] = []
    for operand in operands:
        value = operand()
        if isinstance(value, tl.tensor):
            tensors.append(value)
        elif bool(value) != is_and:
            return value
    if not tensors:
        return value
    return functools.reduce(lambda x, y: x.logical_and(y) if is_and else x.logical_or(y), tensors)


def turns(condition: Callable[[], Any]) -> Any:
    for _ in range(MOST_TURNS):
        if not holds(condition()):
            return
        yield
    raise SimulatorLimit("a block waits for another, and here they run one after the other")


def call_of(helper: Any, *arguments: Any) -> Any:
    name = ast.Attribute(ast.Name("__language__", ast.Load()), helper.__name__, ast.Load())
    return ast.Call(name, list(arguments), [])


def deferred(expression: Any) -> Any:
    return ast.Lambda(ast.arguments([], [], None, [], [], None, []), expression)


class Rewriter(ast.NodeTransformer):
    def visit(self, node: Any) -> Any:
        self.generic_visit(node)
        if isinstance(node, ast.Assign):
            node.value = call_of(assigned, node.value)
        elif isinstance(node, (ast.If, ast.IfExp)):
            node.test = call_of(holds, node.test)
        elif isinstance(node, ast.While):
            loop = call_of(turns, deferred(node.test))
            return ast.For(ast.Name("__turn__", ast.Store()), loop, node.body, [])
        elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return call_of(negated, node.operand)
        elif isinstance(node, ast.BoolOp):
            is_and = ast.Constant(isinstance(node.op, ast.And))
            return call_of(joined, is_and, *map(deferred, node.values))
        return node


@functools.lru_cache(maxsize=None)
def as_python(function: Any, source: str) -> Any:
    helpers = {x.__name__: x for x in (assigned, holds, negated, joined, turns)}
    names: Dict[str, Any] = {
        **function.__globals__,
        "__language__": types.SimpleNamespace(**helpers),
    }
    tree = ast.fix_missing_locations(Rewriter().visit(ast.parse(source)))
    defined: Dict[str, Any] = {}
    exec(compile(tree, f"<{function.__name__}>", "exec"), names, defined)
    return defined.popitem()[1]


def interpret(jitted: Any, *arguments: Any, **keywords: Any) -> Any:
    return as_python(jitted.fn, jitted.src)(*arguments, **keywords)
