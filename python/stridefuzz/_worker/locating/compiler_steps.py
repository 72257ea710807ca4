"""Lists what Inductor does to a program, and leaves one step out, so that it can be blamed."""

from __future__ import annotations

import contextlib
import copy
import importlib
import inspect
from typing import Any, Iterator
from unittest import mock

import torch

from stridefuzz._worker.running.case import Function

OLDEST_RELEASE = (2, 8)  # That has all the hooks.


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


class Steps:
    """Each has a kind and a name. The kinds are those of CompilerStep."""

    def __init__(self, left_out: dict[str, str]) -> None:
        self.left_out = left_out
        self.taken: dict[str, list[str]] = {
            x: [] for x in ("pattern", "pass", "scheduler", "lowering")
        }

    def is_off(self, kind: str, name: str) -> bool:
        return {"kind": kind, "name": name} == self.left_out

    def takes(self, kind: str, name: str) -> bool:
        self.taken[kind].append(name)
        return not self.is_off(kind, name)

    def narrowest_first(self) -> list[dict[str, str]]:
        # Leaving out an earlier lowering can hide a later one's bug, by giving it a real tensor.
        rows = {**self.taken, "lowering": self.taken["lowering"][::-1]}
        return [{"kind": kind, "name": x} for kind, row in rows.items() for x in dict.fromkeys(row)]

    def of_patterns(self, apply: Function) -> Function:
        def checked(entry: Any) -> Function:
            check, plain = entry.extra_check, copy.copy(entry)
            return lambda match: check(match) and self.takes("pattern", function_of_pattern(plain))

        def apply_patterns(patterns: Any, graph: Any) -> Any:
            entries = {id(x): x for row in patterns.patterns.values() for x in row}
            with contextlib.ExitStack() as stack:
                for entry in entries.values():
                    stack.enter_context(mock.patch.object(entry, "extra_check", checked(entry)))
                return apply(patterns, graph)

        return apply_patterns

    def of_passes(self, apply: Function) -> Function:
        def apply_pass(observer: Any, function: Function) -> Any:
            if self.is_off("pass", observer.passname):
                return None
            before = str(observer.gm.graph)
            result = apply(observer, function)
            if str(observer.gm.graph) != before:
                self.takes("pass", observer.passname)
            return result

        return apply_pass

    def of_fusion(self, fuse: Function) -> Function:
        return lambda scheduler, nodes: (
            fuse(scheduler, nodes) if self.takes("scheduler", "fusion") else nodes
        )

    def of_lowerings(self, call: Function) -> Function:
        from torch._inductor.lowering import fallback_handler

        def call_function(graph: Any, op: Any, args: Any, kwargs: Any) -> Any:
            if not isinstance(op, torch._ops.OpOverload) or self.takes("lowering", str(op)):
                return call(graph, op, args, kwargs)
            return fallback_handler(op, add_to_fallback_set=False)(*args, **kwargs)

        return call_function


@contextlib.contextmanager
def steps_watched(left_out: dict[str, str]) -> Iterator[Steps]:
    steps = Steps(left_out)
    if not has_hooks():
        yield steps
        return
    observer = ("fx.passes.graph_transform_observer", "GraphTransformObserver")
    hooks = [
        ("_inductor.pattern_matcher", "PatternMatcherPass", "apply", steps.of_patterns),
        (*observer, "apply_graph_pass", steps.of_passes),
        (*observer, "apply_gm_pass", steps.of_passes),
        ("_inductor.scheduler", "Scheduler", "fuse_nodes", steps.of_fusion),
        ("_inductor.graph", "GraphLowering", "call_function", steps.of_lowerings),
    ]
    with contextlib.ExitStack() as stack:
        for module, kind, method, watch in hooks:
            owner = getattr(importlib.import_module(f"torch.{module}"), kind)
            stack.enter_context(mock.patch.object(owner, method, watch(getattr(owner, method))))
        for option in ("inplace_buffers", "allow_buffer_reuse"):
            if not steps.takes("scheduler", option):
                stack.enter_context(torch._inductor.config.patch({option: False}))
        yield steps
