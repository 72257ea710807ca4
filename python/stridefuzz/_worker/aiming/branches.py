"""How much there is to get wrong in each of Inductor's lowerings and decompositions."""

from __future__ import annotations

import collections
import dis
import functools
import inspect
from types import FunctionType

import torch

from stridefuzz._worker.aiming.dependents import helpers_of
from stridefuzz._worker.locating.places import codes_in

MOST_USERS = 6  # A helper of more rules than this is reached often enough.
CONDITIONAL_JUMPS = {x for name, x in dis.opmap.items() if "JUMP" in name and "_IF_" in name}


@functools.lru_cache(maxsize=None)
def branches_in(function: FunctionType) -> int:
    return sum(x in CONDITIONAL_JUMPS for y in codes_in(function.__code__) for x in y.co_code[::2])


@functools.lru_cache(maxsize=None)
def parts_of(function: FunctionType, steps: int = 2) -> frozenset[FunctionType]:
    """Itself, and what it calls in its own module."""
    found = [inspect.unwrap(x) for x in helpers_of(function) if isinstance(x, FunctionType)]
    own = [x for x in found if getattr(x, "__globals__", None) is function.__globals__]
    return frozenset([function]).union(*(parts_of(x, steps - 1) for x in own if steps))


def branches_by_operator() -> dict[str, int]:
    """For each operator for which Inductor generates code."""
    from torch._inductor import decomposition, lowering

    tables = {**lowering.lowerings, **decomposition.select_decomp_table()}
    rules = {
        str(op): inspect.unwrap(rule)
        for op, rule in tables.items()
        if isinstance(op, torch._ops.OpOverload)
    }
    rules = {
        op: x
        for op, x in rules.items()
        if isinstance(x, FunctionType) and x.__code__ not in codes_in_fallback(lowering)
    }
    users = collections.Counter(x for rule in set(rules.values()) for x in parts_of(rule))
    return {
        op: sum(branches_in(x) for x in parts_of(rule) if users[x] <= MOST_USERS)
        for op, rule in rules.items()
    }


@functools.lru_cache(maxsize=None)
def codes_in_fallback(lowering: object) -> set[object]:
    return set(codes_in(vars(lowering)["fallback_handler"].__code__))
