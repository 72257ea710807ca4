"""Runs a program while it is being generated, as eager/evaluator.cpp does with LibTorch.

The two must see the same, or a seed would give other programs. fuzz/workers/worker_evaluator.cpp
sends the steps.
"""

from __future__ import annotations

import functools
import sys
from typing import Any

import torch
from torch import Tensor

from stridefuzz._worker.operators.numbers import make_input
from stridefuzz._worker.running import gpu
from stridefuzz.operators import operator_named

IS_ALIAS_OF: Any = vars(torch._C)["_is_alias_of"]
HUGE = sys.float_info.max  # JSON has no infinity.
HAVE_EXTREMES = (torch.float32, torch.float64, torch.int64)  # In every release.


@functools.lru_cache(maxsize=4096)
def code_of(source: str) -> Any:
    return compile(source, "<statement>", "exec")


@functools.lru_cache(maxsize=None)
def tags_of(op: str) -> tuple[bool, bool]:
    """Whether it draws random numbers, and whether its results' sizes depend on data."""
    tags = operator_named(op).tags if op else ()
    return torch.Tag.nondeterministic_seeded in tags, torch.Tag.dynamic_output_shape in tags


def range_of(x: Tensor) -> tuple[float, float]:
    x = x.detach()
    if x.dtype not in HAVE_EXTREMES:
        x = torch.view_as_real(x.resolve_neg().resolve_conj()) if x.is_complex() else x.double()
    least, most = (end.item() for end in x.aminmax())
    if least != least:
        return -HUGE, HUGE
    return min(max(least, -HUGE), HUGE), min(max(most, -HUGE), HUGE)


def glimpse(x: Any, operands: list[Any], max_elements: int) -> list[Any] | None:
    """Glimpse in generators/evaluator.h, and the first of the operands that it aliases."""
    if isinstance(x, (tuple, list)):
        raise TypeError("a program cannot hold its result, which is nested")
    if not isinstance(x, Tensor) or x.is_quantized:
        return None
    if x.layout != torch.strided or x.is_nested or x.is_meta:
        raise TypeError("a program cannot hold its result, which is no dense tensor")
    count = x.numel()
    if count > max_elements:
        raise ValueError(f"its result has more than {max_elements} elements")
    base = x._base
    is_cut_off = base is not None and not x.grad_fn
    base = x if base is None else base
    aliased = len(operands)
    for place, operand in enumerate(operands):
        if isinstance(operand, Tensor) and IS_ALIAS_OF(x, operand):
            aliased = place
            break
    return [
        str(x.dtype)[len("torch.") :],
        (x.shape, x.stride(), x.storage_offset()),
        (base.shape, base.stride(), 0),
        x.requires_grad and not is_cut_off,
        base.requires_grad and base.is_leaf,
        range_of(x) if count else (0, 0),
        aliased,
    ]


class Evaluator:
    def __init__(self) -> None:
        self.scopes: list[dict[str, Any]] = []  # One for each binding.

    def run(self, bindings: int, restarts: bool, steps: list[Any], device: str) -> dict[str, Any]:
        """Tells of the last step."""
        if restarts or len(self.scopes) != bindings:
            for scope in self.scopes:
                scope.clear()
            self.scopes = [{"torch": torch} for _ in range(bindings)]
        try:
            for step in steps:
                reply = self.define(step, device) if "input" in step else self.call(step)
        except Exception as error:
            gpu.synchronize()
            return {"complaint": f"{type(error).__name__}: {error}"}
        return reply

    def define(self, step: dict[str, Any], device: str) -> dict[str, Any]:
        rows = []
        for scope, bound in zip(self.scopes, step["bound"]):
            if "number" in bound:
                number = scope[step["input"]] = bound["number"]
                x = torch.tensor(number, dtype=getattr(torch, step["dtype"]))
            else:
                x = scope[step["input"]] = make_input(step, bound, scope, device)
            rows.append([glimpse(x, [], sys.maxsize)])
        return {"rows": rows}

    def call(self, step: dict[str, Any]) -> dict[str, Any]:
        """The source assigns to `_`. Its items get the `names`, or else name_0, name_1..."""
        code, name = code_of(step["source"]), step.get("name")
        is_random, has_open_sizes = tags_of(step.get("op", ""))
        rows, unpacks = [], False
        for scope in self.scopes:
            if is_random:
                torch.default_generator.manual_seed(step["index"])
            exec(code, scope)
            gpu.synchronize()
            results = scope.pop("_", None)
            unpacks = isinstance(results, (tuple, list))
            results = results if unpacks else [results]
            if name is None:
                scope.update(zip(step["names"], results))
                continue
            for place, x in enumerate(results):
                scope[f"{name}_{place}" if unpacks else name] = x
            operands = [scope[x] for x in step["operands"]]
            rows.append([glimpse(x, operands, step["max_elements"]) for x in results])
        return {"rows": rows, "unpacks": unpacks, "has_open_sizes": has_open_sizes}
