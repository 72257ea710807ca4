"""Measures every graph of one call and of its backward, for a case and for its repro."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import torch

from stridefuzz._local.checker import CheckedCall, is_traced
from stridefuzz._local.graph import Graph, observe_compiles
from stridefuzz._local.measure import NotChecked, Screen
from stridefuzz._local.patching import CAN_MEASURE
from stridefuzz._local.trial import seeded_like
from stridefuzz.harness import tensors_in


class Collector:
    def __init__(self, screen: Screen) -> None:
        self.screen = screen
        self.checks: list[dict[str, Any]] = []

    def observe(self, graph: Graph, inputs: Sequence[Any]) -> Any:
        if is_traced(inputs):
            return graph.compiled(*inputs)
        return CheckedCall(graph, self.screen, Once(self, graph)).run(inputs)


class Once:
    """A graph that a loop calls many times is measured in its first call."""

    def __init__(self, collector: Collector, graph: Graph) -> None:
        self.checks, self.graph = collector.checks, str(graph.number)
        self.done: set[str] = graph.notes.setdefault(collector, set())

    def wants(self, phase: str) -> bool:
        return phase not in self.done

    def hears(self, phase: str, found: dict[str, Any], seconds: float) -> None:
        self.done.add(phase)
        self.checks.append({**found, "phase": phase, "graph": self.graph})


def local_errors(call: Callable[[], Any], screen: Screen) -> list[dict[str, Any]]:
    """`call` compiles something for the first time. Each is a GraphCheck."""
    if not CAN_MEASURE:
        raise NotChecked("judging each kernel on its own inputs needs PyTorch 2.8 or later")
    observe_compiles()
    collector, earlier = Collector(screen), Graph.observer
    Graph.observer = collector.observe
    try:
        roots = [x for x in tensors_in(call()) if x.requires_grad and x.grad_fn]
        if roots:
            torch.autograd.backward(roots, [seeded_like(x, str(i)) for i, x in enumerate(roots)])
    finally:
        Graph.observer = earlier
    return collector.checks
