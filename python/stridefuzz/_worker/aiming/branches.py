"""How much there is to get wrong in each of Inductor's lowerings and decompositions."""

from __future__ import annotations

import collections
import dis
import functools
import inspect
from types import CodeType, FunctionType

import torch

from stridefuzz._worker.aiming.dependents import helpers_of
from stridefuzz._worker.locating.places import codes_in

CONDITIONAL_JUMPS = {x for name, x in dis.opmap.items() if "JUMP" in name and "_IF_" in name}


@functools.lru_cache(maxsize=None)
def branches_in(code: CodeType) -> int:
    return sum(x in CONDITIONAL_JUMPS for y in codes_in(code) for x in y.co_code[::2])


@functools.lru_cache(maxsize=None)
def parts_of(function: FunctionType, steps: int = 3) -> frozenset[CodeType]:
    """Its own code, and that of what it calls in its module."""
    found = [inspect.unwrap(x) for x in helpers_of(function) if isinstance(x, FunctionType)]
    own = [x for x in found if getattr(x, "__globals__", None) is function.__globals__]
    return frozenset([function.__code__]).union(*(parts_of(x, steps - 1) for x in own if steps))


def branches_by_operator() -> dict[str, int]:
    """Only one that is left to ATen has none. Those that share a helper share its branches."""
    from torch._inductor import decomposition, lowering

    fallback = set(codes_in(lowering.fallback_handler.__code__))
    parts: dict[str, set[CodeType]] = collections.defaultdict(set)
    for op, wrapped in [*lowering.lowerings.items(), *decomposition.select_decomp_table().items()]:
        rule = inspect.unwrap(wrapped)
        is_rule = isinstance(rule, FunctionType) and rule.__code__ not in fallback
        if isinstance(op, torch._ops.OpOverload):
            parts[str(op)] |= parts_of(rule) if is_rule else set()
    packets = {(op.rpartition(".")[0], code) for op, codes in parts.items() for code in codes}
    users = collections.Counter(code for _, code in packets)
    return {
        op: max(round(sum(branches_in(x) / users[x] for x in codes)), int(bool(codes)))
        for op, codes in parts.items()
    }
