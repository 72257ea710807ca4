"""Finds the Python code that stands in for an operator in a pipeline."""

from __future__ import annotations

import functools
import inspect
import os
import re
import sys
import traceback
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any, Callable, Iterator

import torch
from torch import Tensor
from torch._decomp import decomposition_table, meta_table

from stridefuzz._worker.places import is_users, place
from stridefuzz.operators import operator_named

VAGUE_WORDS = {"", "meta", "native", "helper", "forward", "backward", "loss", "with", "for"}


@dataclass
class Call:
    code: CodeType
    module: dict[str, Any]
    callees: list[Call] = field(default_factory=list)
    result: Any = None  # Or the class Exception, if it raised.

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


def words_of(name: str) -> set[str]:
    return set(re.sub(r"\dd", "", name).split("_")) - VAGUE_WORDS


@functools.lru_cache(maxsize=None)
def operators_by_rule() -> dict[CodeType | None, set[str]]:
    operators: dict[CodeType | None, set[str]] = {}
    for table in (table for some in tables().values() for table in some):
        for op, rule in table.items():
            if hasattr(op, "overloadpacket"):
                operators.setdefault(code_of(rule), set()).add(str(op.overloadpacket).rstrip("_"))
    return operators


def operators_with_rule(code: CodeType) -> set[str]:
    return operators_by_rule().get(code, set())


@functools.lru_cache(maxsize=None)
def count_callers(module: str, name: str) -> int:
    codes = {code_of(f) for f in vars(sys.modules[module]).values() if inspect.isfunction(f)}
    return sum(name in code.co_names for code in codes if code)


def main_shape(result: Any) -> Any:
    if result is Exception:
        return result
    tensors = [x for x in (result if isinstance(result, tuple) else [result]) if x is not None]
    return str(tensors[0].shape) if tensors and isinstance(tensors[0], Tensor) else None


def shared_helper(rule: Call, op: Any) -> Call | None:
    """The function of a family of operators to which the rule leaves the work, if there is one."""
    words = words_of(op.overloadpacket.__name__)
    for call in rule.descendants():
        name = call.code.co_name
        if call.module is not rule.module or call.code is rule.code:
            continue
        # Another operator's rule is right for that one, unless the two differ only in name.
        if operators_with_rule(call.code):
            is_kin = words_of(name) == words
        else:
            is_kin = (
                bool(words_of(name) & words) and count_callers(call.module["__name__"], name) > 1
            )
        if is_kin and main_shape(call.result) == main_shape(rule.result) is not None:
            return shared_helper(call, op) or call
    return None


def without_out(op: Any) -> Any:
    def parameters(overload: Any) -> list[str]:
        return [f"{a.type} {a.name}" for a in overload._schema.arguments if not a.is_out]

    overloads = [getattr(op.overloadpacket, name) for name in op.overloadpacket.overloads()]
    plain = [o for o in overloads if not o._schema.is_mutable and parameters(o) == parameters(op)]
    return plain[0] if plain and op._schema.is_mutable else op


def described(stage: str, code: CodeType | None) -> dict[str, Any]:
    return {"stage": stage, "place": code and place(code, code.co_firstlineno)}


def rule_that_runs(op: Any, action: Callable[[], Any], usual_stage: str) -> dict[str, Any]:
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
    stage = stages.get(rule.code, usual_stage) if rule else usual_stage
    helper = shared_helper(rule, op) if rule else None
    rule = helper or rule
    is_shared = rule and (helper or len(operators_with_rule(rule.code)) > 1)
    name = rule.code.co_name if rule and is_shared else ""
    return {
        **described(stage, rule.code if rule else None),
        "shared_as": re.sub("^_*(meta_)?|_helper$", "", name)
        if name.isidentifier()
        else str(without_out(op)),
        "has_rival": stage == "meta kernel" and (name.isidentifier() or op in decomposition_table),
    }


def rule_in_compiler(name: str, pipeline: str) -> dict[str, Any] | None:
    """What export or Inductor turns the operator into, if that is written in Python."""
    ways: dict[str, Any]
    op = operator_named(name)
    if pipeline == "export":
        ways = {"decomposition": torch._decomp.core_aten_decompositions()}
    else:
        from torch._inductor.decomposition import select_decomp_table
        from torch._inductor.lowering import lowerings

        ways = {"decomposition": select_decomp_table(), "lowering": lowerings}
    for stage, table in ways.items():
        code = code_of(table[op]) if op in table else None
        if code and not code.co_flags & inspect.CO_NESTED and os.path.exists(code.co_filename):
            return described(stage, code)
    return None
