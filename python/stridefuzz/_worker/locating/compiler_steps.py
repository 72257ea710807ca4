"""Lists what Inductor does to a program, and leaves steps out, so that one can be blamed."""

from __future__ import annotations

import collections
import contextlib
import copy
import functools
import inspect
from typing import Any, Iterator
from unittest import mock

import torch

from stridefuzz._worker.locating.places import place
from stridefuzz._worker.running.case import Function

OLDEST_RELEASE = (2, 8)  # That has all the hooks.
# The kinds of CompilerStep, the narrowest first.
KINDS = ("pattern", "pass", "scheduler", "decision", "lowering", "decomposition", "construct")
BUFFER_OPTIONS = ("inplace_buffers", "allow_buffer_reuse")
# Methods in torch._inductor.scheduler that allow a kind of fusion, the narrowest first. A release
# may lack the newer ones.
DECISIONS = {
    "weak_dependency": ("Scheduler", "fusable_weak_dep"),
    "mix_order_reduction": ("MixOrderReduction", "can_fuse"),
    "nested_reduction": ("NestedReduction", "can_fuse"),
    "vertical_fusion": ("Scheduler", "can_fuse_vertical"),
}


def has_hooks() -> bool:
    return tuple(map(int, torch.__version__.split(".")[:2])) >= OLDEST_RELEASE


def source_of_pattern(entry: Any) -> Any:
    function = getattr(entry, "handler", None)
    if function is None and inspect.isfunction(entry.extra_check):
        function = inspect.getclosurevars(entry.extra_check).nonlocals.get("search_fn")
    return function


def code_of_pattern(entry: Any) -> Any:
    return getattr(inspect.unwrap(source_of_pattern(entry)), "__code__", None)


def function_of_pattern(entry: Any) -> str:
    """One function is registered under several names: for training, for half precision..."""
    return str(getattr(source_of_pattern(entry), "__name__", "unnamed"))


def name_of_pattern(entry: Any) -> str:
    return getattr(entry, "pattern_name", None) or function_of_pattern(entry)


def constructs_of(node: Any) -> Iterator[tuple[int, str]]:
    """What a loop has that a code generator has a method for, each with how common its kind is."""
    from torch.utils._sympy.functions import FloorDiv, ModularIndexing

    loops, body = getattr(node.node, "data", None), getattr(node, "_body", None)
    if mode := getattr(loops, "scatter_mode", None):
        yield 0, str(mode)
    if reduction := getattr(loops, "reduction_type", None):
        yield 1, f"{reduction}_reduction"
    if body is None:
        return
    yield from ((2, name) for name in ("scan", "sort", "masked") if body.has_op(name))
    if body.indirect_vars:
        yield 3, "indirect_index"
    if any(x.has(ModularIndexing, FloorDiv) for x in body.indexing_exprs.values()):
        yield 4, "modular_index"


class Steps:
    """Each has a kind and a name, and the place of its code if that is a function of its own."""

    def __init__(self, left_out: list[dict[str, Any]]) -> None:
        self.left_out = {(x["kind"], x["name"]) for x in left_out}
        self.taken: dict[str, dict[str, dict[str, Any]]] = {kind: {} for kind in KINDS}
        self.constructs: set[tuple[int, str]] = set()

    def takes(self, kind: str, name: str, function: Any = None, **facts: Any) -> bool:
        code = getattr(inspect.unwrap(function), "__code__", None)
        if code is not None and not code.co_flags & inspect.CO_NESTED:
            facts["place"] = place(code, code.co_firstlineno)
        self.taken[kind].setdefault(name, {"kind": kind, "name": name, **facts})
        return (kind, name) not in self.left_out

    def narrowest_first(self) -> list[dict[str, Any]]:
        for _, name in sorted(self.constructs):
            self.takes("construct", name)
        rows = {kind: list(row.values()) for kind, row in self.taken.items()}
        # Leaving out an earlier lowering can hide a later one's bug, by giving it a real tensor.
        rows["lowering"].reverse()
        rows["decision"].sort(key=lambda x: list(DECISIONS).index(x["name"]))
        return [step for row in rows.values() for step in row]

    def of_patterns(self, apply: Function) -> Function:
        def checked(entry: Any) -> Function:
            check, plain = entry.extra_check, copy.copy(entry)
            return lambda match: (
                check(match)
                and self.takes("pattern", function_of_pattern(plain), source_of_pattern(plain))
            )

        def apply_patterns(patterns: Any, graph: Any) -> Any:
            entries = {id(x): x for row in patterns.patterns.values() for x in row}
            with contextlib.ExitStack() as stack:
                for entry in entries.values():
                    stack.enter_context(mock.patch.object(entry, "extra_check", checked(entry)))
                return apply(patterns, graph)

        return apply_patterns

    def of_passes(self, apply: Function) -> Function:
        def calls_in(graph: Any) -> collections.Counter[str]:
            targets = (node.target for node in graph.nodes)
            return collections.Counter(
                str(x) for x in targets if isinstance(x, torch._ops.OpOverload)
            )

        def apply_pass(observer: Any, function: Function) -> Any:
            if ("pass", observer.passname) in self.left_out:
                return None
            text, calls = str(observer.gm.graph), calls_in(observer.gm.graph)
            result = apply(observer, function)
            if str(observer.gm.graph) != text:
                removed = list(calls - calls_in(observer.gm.graph))
                removed_op = removed[0] if len(removed) == 1 else None
                self.takes("pass", observer.passname, function, removed_op=removed_op)
            return result

        return apply_pass

    def of_fusion(self, fuse: Function) -> Function:
        def fuse_nodes(scheduler: Any, nodes: Any) -> Any:
            self.constructs.update(x for node in nodes for x in constructs_of(node))
            if len(nodes) < 2:
                return fuse(scheduler, nodes)
            for option in BUFFER_OPTIONS:
                self.takes("scheduler", option)
            return fuse(scheduler, nodes) if self.takes("scheduler", "fusion", fuse) else nodes

        return fuse_nodes

    def of_decision(self, name: str, decide: Function) -> Function:
        return lambda *args, **kwargs: (
            decide(*args, **kwargs) and self.takes("decision", name, decide)
        )

    def of_lowerings(self, call: Function) -> Function:
        from torch._inductor.lowering import fallback_handler, lowerings

        def call_function(graph: Any, op: Any, args: Any, kwargs: Any) -> Any:
            if not isinstance(op, torch._ops.OpOverload) or (
                ("decomposition", str(op)) not in self.left_out
                and self.takes("lowering", str(op), lowerings.get(op))
            ):
                return call(graph, op, args, kwargs)
            return fallback_handler(op, add_to_fallback_set=False)(*args, **kwargs)

        return call_function

    def of_decompositions(self, decompose: Function) -> Function:
        def maybe_decompose(mode: Any, op: Any, *args: Any) -> Any:
            is_off = ("decomposition", str(op)) in self.left_out
            result = NotImplemented if is_off else decompose(mode, op, *args)
            # It is listed when it has ended, so those that it leads to come before it.
            if is_off or result is not NotImplemented:
                self.takes("decomposition", str(op), decomposition_of(op))
            return result

        return maybe_decompose


def decomposition_of(op: Any) -> Any:
    from torch._inductor.decomposition import decompositions

    return decompositions.get(op)


@contextlib.contextmanager
def steps_watched(left_out: list[dict[str, Any]]) -> Iterator[Steps]:
    steps = Steps(left_out)
    if not has_hooks():
        yield steps
        return
    from torch._inductor import graph, pattern_matcher, scheduler
    from torch.fx.experimental import proxy_tensor
    from torch.fx.passes.graph_transform_observer import GraphTransformObserver

    hooks: list[tuple[Any, str, Function]] = [
        (pattern_matcher.PatternMatcherPass, "apply", steps.of_patterns),
        (GraphTransformObserver, "apply_graph_pass", steps.of_passes),
        (GraphTransformObserver, "apply_gm_pass", steps.of_passes),
        (scheduler.Scheduler, "fuse_nodes", steps.of_fusion),
        (graph.GraphLowering, "call_function", steps.of_lowerings),
        (proxy_tensor, "maybe_handle_decomp", steps.of_decompositions),
    ]
    for name, (owner, method) in DECISIONS.items():
        if hasattr(getattr(scheduler, owner, None), method):
            watch = functools.partial(steps.of_decision, name)
            hooks.append((getattr(scheduler, owner), method, watch))
    with contextlib.ExitStack() as stack:
        for target, method, hook in hooks:
            stack.enter_context(mock.patch.object(target, method, hook(getattr(target, method))))
        for option in BUFFER_OPTIONS:
            if ("scheduler", option) in steps.left_out:
                stack.enter_context(torch._inductor.config.patch({option: False}))
        yield steps
