"""Finds the Python code that stands in for an operator in a pipeline."""

from __future__ import annotations

import collections
import functools
import inspect
import os
import sys
import traceback
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any, Callable, Iterator

from torch import Tensor
from torch._decomp import decomposition_table, meta_table

from stridefuzz._worker.locating.places import is_users, place
from stridefuzz.operators import operator_named


@dataclass
class Call:
    code: CodeType
    module: dict[str, Any]
    callees: list[Call] = field(default_factory=list)
    result: Any = None  # It is the class Exception if the call raised.

    def descendants(self) -> Iterator[Call]:
        """In the order in which they began."""
        waiting = self.callees[::-1]
        while waiting:
            call = waiting.pop()
            yield call
            waiting += call.callees[::-1]


def calls_made_by(action: Callable[[], Any]) -> Call:
    stack = [Call(calls_made_by.__code__, {})]

    def follow(frame: FrameType, event: str, result: Any) -> None:
        if event == "call":
            stack[-1].callees.append(Call(frame.f_code, frame.f_globals))
            stack.append(stack[-1].callees[-1])
        elif event == "return" and len(stack) > 1:
            stack.pop().result = result

    raisers = set()
    sys.setprofile(follow)
    try:
        action()
    except Exception as error:
        sys.setprofile(None)
        raisers = {frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__)}
    sys.setprofile(None)
    for call in stack[0].descendants():
        if call.code in raisers:
            call.result = Exception
    return stack[0]


def code_of(function: Any) -> CodeType | None:
    code: CodeType | None = getattr(inspect.unwrap(function), "__code__", None)
    return code


def tables() -> dict[str, list[dict[Any, Any]]]:
    fakes = sys.modules.get("torch._subclasses.fake_impls")  # From PyTorch 2.3 on.
    special = getattr(fakes, "op_implementations_dict", {})
    return {"decomposition": [decomposition_table], "meta kernel": [meta_table, special]}


def all_tables() -> list[dict[Any, Any]]:
    return [table for some in tables().values() for table in some]


@functools.lru_cache(maxsize=None)
def operators_by_rule() -> dict[CodeType | None, set[str]]:
    operators: dict[CodeType | None, set[str]] = {}
    for table in all_tables():
        for op, rule in table.items():
            if hasattr(op, "overloadpacket"):
                operators.setdefault(code_of(rule), set()).add(str(op.overloadpacket).rstrip("_"))
    return operators


@functools.lru_cache(maxsize=None)
def callers_by_name(module: str) -> collections.Counter[str]:
    functions = filter(
        inspect.isfunction, getattr(sys.modules.get(module), "__dict__", {}).values()
    )
    codes = set(map(code_of, functions))
    return collections.Counter(name for code in codes if code for name in code.co_names)


def main_shape(result: Any) -> Any:
    if result is Exception:
        return result
    tensors = [x for x in (result if isinstance(result, tuple) else [result]) if x is not None]
    return str(tensors[0].shape) if tensors and isinstance(tensors[0], Tensor) else None


def frame_of(rule: Call) -> dict[str, Any]:
    """With the calls under it that are in its module and give a result of its shape."""
    shape = main_shape(rule.result)
    top: list[dict[str, Any]] = []
    waiting = [(rule, top)]
    while waiting:
        call, siblings = waiting.pop()
        if call is rule or (
            call.module is rule.module and main_shape(call.result) == shape is not None
        ):
            callees: list[dict[str, Any]] = []
            siblings.append(
                {
                    "place": place(call.code, call.code.co_firstlineno),
                    "operators": len(operators_by_rule().get(call.code, ())),
                    "callers": callers_by_name(call.module.get("__name__"))[call.code.co_name],
                    "callees": callees,
                }
            )
            siblings = callees
        waiting += [(callee, siblings) for callee in reversed(call.callees)]
    return top[0]


def without_out(op: Any) -> Any:
    def parameters(overload: Any) -> list[str]:
        return [f"{a.type} {a.name}" for a in overload._schema.arguments if not a.is_out]

    overloads = [getattr(op.overloadpacket, name) for name in op.overloadpacket.overloads()]
    plain = [o for o in overloads if not o._schema.is_mutable and parameters(o) == parameters(op)]
    return plain[0] if plain and op._schema.is_mutable else op


def trace_rule(op: Any, action: Callable[[], Any]) -> dict[str, Any]:
    """Which of an operator's rules is used depends on the mode, so the action is watched."""
    stages = {
        code_of(table[op]): stage
        for stage, some in reversed(tables().items())
        for table in some
        if op in table
    }
    calls = list(calls_made_by(action).descendants())
    registered = [call for call in calls if call.code in stages]
    # One rule may hand over to another. A user's need not be in any table.
    innermost = [call for call in registered if call.code is registered[-1].code]
    rule = next(iter(innermost or [c for c in calls if is_users(c.code.co_filename)]), None)
    return {
        "table": stages.get(rule.code, "") if rule else "",
        "frame": rule and frame_of(rule),
        "functional_op": str(without_out(op)),
        "has_decomposition": op in decomposition_table,
    }


def rule_in_tables(name: str, by_stage: dict[str, Any]) -> dict[str, Any] | None:
    """What a compiler turns the operator into, if that is written in Python."""
    op = operator_named(name)
    for stage, table in by_stage.items():
        code = code_of(table[op]) if op in table else None
        if code and not code.co_flags & inspect.CO_NESTED and os.path.exists(code.co_filename):
            return {"stage": stage, "place": place(code, code.co_firstlineno)}
    return None
