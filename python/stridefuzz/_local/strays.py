"""Finds where two exact runs part ways, by the values that only one of them ever has."""

from __future__ import annotations

import bisect
import math
import weakref
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node

from stridefuzz._local.exact import Fingerprint, fingerprint_of

SAME = 1e-9  # Values that were computed in other ways in float64 are nearer than this.


@dataclass(eq=False)
class Step:
    op: Any
    node: Node | None
    results: list[Fingerprint]
    makers: list[Step] = field(default_factory=list)  # Of its operands.
    users: list[Step] = field(default_factory=list)


class Trace:
    """The calls of one exact run. Whoever runs a graph node by node says which one it is at."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.node: Node | None = None
        self.makers: Any = weakref.WeakKeyDictionary()  # By storage.
        self.outer_node = torch._C._current_autograd_node()  # A check may run in a backward.
        self.forward: tuple[list[int], list[Node]] = ([], [])  # By autograd's sequence number.

    def enter(self, node: Node | None) -> None:
        self.node = node
        if node and torch._C._current_autograd_node() is self.outer_node:
            self.forward[0].append(torch._C._autograd._get_sequence_nr())
            self.forward[1].append(node)

    def current_node(self) -> Node | None:
        derivative = torch._C._current_autograd_node()
        if self.node or derivative is self.outer_node:
            return self.node
        index = bisect.bisect_right(self.forward[0], derivative._sequence_nr())
        return self.forward[1][index - 1] if index else None

    def note(self, op: Any, operands: list[Any], results: dict[Any, Tensor]) -> None:
        makers = [self.makers[x] for x in operands if x in self.makers]
        step = Step(op, self.current_node(), list(map(fingerprint_of, results.values())), makers)
        for maker in makers:
            maker.users.append(step)
        self.makers.update(dict.fromkeys(results, step))
        self.steps.append(step)


class Index:
    def __init__(self, trace: Trace) -> None:
        self.entries = [(x, step) for step in trace.steps for x in step.results]
        self.entries.sort(key=lambda entry: entry[0])
        self.order = {step: i for i, step in enumerate(trace.steps)}
        self.keys = [x for x, _ in self.entries]

    def maker_of(self, value: Fingerprint) -> Step | None:
        elements, total, squares = value
        first = bisect.bisect_left(self.keys, (elements, total * (1 - SAME)))
        last = bisect.bisect_right(self.keys, (elements, total * (1 + SAME), math.inf))
        alike = (
            y for x, y in self.entries[first:last] if math.isclose(x[2], squares, rel_tol=SAME)
        )
        return min(alike, key=self.order.__getitem__, default=None)


def strays_of(trace: Trace, other: Index) -> list[Step]:
    """Those whose values the other run never has, and after which the two never meet again."""
    meets_again: set[Step] = set()
    strays = []
    for step in reversed(trace.steps):
        found = [x for x in step.results if other.maker_of(x)]
        # A mask or a tensor of zeros stays the same, whatever has gone wrong before it.
        tells = any(not x[1].is_integer() for x in found)
        if tells or any(x in meets_again for x in step.users):
            meets_again.add(step)
        elif len(found) < len(step.results):
            strays.append(step)
    return strays[::-1]


def ops_that_read(step: Step) -> list[Any]:
    """Also after a cast or a copy, which changes nothing in float64."""
    copies = [x for x in step.users if x.results == step.results]
    return [*(x.op for x in step.users), *(op for x in copies for op in ops_that_read(x))]


def guilty_step(eager: Trace, compiled: Trace) -> tuple[list[Node], str | None]:
    """The nodes to blame, the likeliest first, and eager's operator there."""
    in_eager = Index(eager)
    lost, extra = strays_of(eager, Index(compiled)), strays_of(compiled, in_eager)
    if not lost:
        return [x.node for x in extra[:1] if x.node], None
    guilty = first_lost = lost[0]
    for step in extra[:1]:
        # If eager's next call is made as it is, but on another operand, that operand was spoilt.
        sources = [in_eager.maker_of(x) for maker in step.makers for x in maker.results]
        operands = [in_eager.maker_of(x) for maker in first_lost.makers for x in maker.results]
        spoilt = [x for x in operands if x and x in sources]
        if spoilt and step.op is not first_lost.op and first_lost.op in ops_that_read(step):
            guilty = spoilt[0]
        if step.node and step.node.stack_trace:
            op = step.node.meta.get("original_aten", guilty.op)
            return [step.node, *filter(None, [guilty.node])], str(op)
    return [guilty.node] if guilty.node else [], str(guilty.op)
