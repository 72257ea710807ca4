"""Measures each of Inductor's kernels against float64, on the operands that it really got."""

from __future__ import annotations

import contextlib
import operator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node

from stridefuzz._local.cuts import Evaluation, Flow, Random, op_of, results_of
from stridefuzz._local.measure import Measure, Screen, name_of, why_not
from stridefuzz._local.plans import Buffer, Plan
from stridefuzz._local.yardstick import Yardstick
from stridefuzz._worker.reference.shadows import can_shadow
from stridefuzz._worker.running.tensors import copy_with_storages

# Each pattern runs with both signs, so that a value on a threshold is sure to fall both ways.
FIRST_NOISE, FURTHER_NOISES = (1, 1), [(1, -1), (2, 1), (2, -1)]
MOST_SUSPECTS = 16  # Each holds a tensor.
MANY_ELEMENTS = 1 << 22  # The noise of a larger result is measured only if that is needed.


class KernelCheck:
    """For one call of one of Inductor's graphs."""

    def __init__(self, plan: Plan, screen: Screen, first_kernel: int) -> None:
        self.plan, self.screen, self.first_kernel = plan, screen, first_kernel
        self.graph = plan.graph.graph
        self.flow = Flow(self.graph)
        self.measures: list[Measure] = []
        self.known: dict[Node, Any] = {}
        self.awaited = {
            x.node for probe in plan.probes for x in probe if self.flow.is_steady(x.node)
        }
        self.measured: set[int] = set()
        self.suspects: dict[Node, tuple[Measure, Tensor]] = {}  # With their right values.
        self.last_call: tuple[Node | None, Any] = (None, None)
        self.placeholders = self.graph.find_nodes(op="placeholder")
        self.results = results_of(self.graph)
        # All that no probe reads is measured at the end.
        self.ends = [x for x in self.results if isinstance(x, Node) and not self.is_view_of(x)]
        self.changed = [x for x in self.placeholders if not self.flow.is_steady(x)]
        writers = [y for x in [*self.ends, *self.changed] for y in self.writers_of(x)]
        targets = {*self.awaited, *self.ends, *writers}
        self.readers = dict.fromkeys(self.flow.cut(targets, ()), 0)
        for node in self.readers:
            for x in self.flow.needs[node]:
                self.readers[x] += 1
        for node in [*self.ends, *self.changed, *writers]:
            self.readers[node] = self.readers.get(node, 0) + 1
        self.released: set[Node] = set()

    def is_view_of(self, node: Node) -> bool:
        base = self.flow.base[node]
        return self.flow.is_steady(node) and (base in self.awaited or base.op == "placeholder")

    def writers_of(self, node: Node) -> list[Node]:
        return self.flow.writers.get(self.flow.base[node], [])

    def release(self, done: Node) -> None:
        """Its value is known or needless from now on, so its operands may be forgotten."""
        waiting = [done]
        while waiting:
            node = waiting.pop()
            if not self.readers[node]:
                self.known.pop(node, None)
            if node not in self.released:
                self.released.add(node)
                for x in self.flow.needs[node]:
                    self.readers[x] -= 1
                    waiting += [x] if not self.readers[x] and x not in self.awaited else []

    def run(self, inputs: list[Any], call: Any) -> Any:
        given = dict(zip(self.placeholders, inputs))
        kept = [x for i, x in enumerate(given) if i in self.plan.overwritten or x in self.changed]
        self.known = {**given, **dict(zip(kept, copy_with_storages([given[x] for x in kept])))}
        changed = {x: given[x] for x in self.changed}
        self.symbols = symbols_in(given)
        del given
        outputs = call(inputs)
        ends = {x: y for x, y in zip(self.results, outputs) if x in self.ends}
        for node, value in {**ends, **changed}.items():
            if can_shadow(value):
                self.measure(node, value, None, set())
        self.known.clear()
        return outputs

    def probe(self, number: int, variables: dict[str, Any]) -> None:
        buffers = [x for x in self.plan.probes[number] if x.node in self.awaited]
        fresh: set[Node] = set()
        for buffer in buffers:
            # It may have been fused away, or written over within the kernel.
            if can_shadow(variables.get(buffer.variable)):
                value = self.view_of(variables[buffer.variable], buffer, variables)
                self.measure(buffer.node, value, buffer.kernel, fresh)
                self.known[buffer.node] = value.clone() if self.readers[buffer.node] else None
                fresh.add(buffer.node)
        for node in (x.node for x in buffers):
            self.awaited.remove(node)
            if node in fresh or not self.readers[node]:
                self.release(node)
        variables.clear()  # Until Python 3.13 this copy would keep freed buffers alive.

    def view_of(self, memory: Tensor, buffer: Buffer, variables: dict[str, Any]) -> Tensor:
        def number(x: Any) -> int:
            symbols = getattr(x, "free_symbols", ())
            values = {y: variables.get(y.name, self.symbols.get(y.name)) for y in symbols}
            return int(x.subs(values) if values else x)

        sizes, strides, offset = buffer.geometry
        start = memory.storage_offset() + number(offset)
        return memory.as_strided(list(map(number, sizes)), list(map(number, strides)), start)

    def measure(self, node: Node, value: Tensor, kernel: int | None, fresh: set[Node]) -> None:
        cut = self.cut_for(node, self.known)
        steps = [x for x in cut if x not in self.known and x.op == "call_function"]
        inside = set(steps)
        others = [i for i, x in enumerate(self.plan.kernels) if not inside.isdisjoint(x.nodes)]
        if kernel is None and not others:
            return
        kernel = others[-1] if kernel is None else kernel
        own = self.plan.kernels[kernel]
        measure = Measure("kernel", own.name, name_of(value.dtype), value.numel())
        # A reduction in two kernels has no node between them, so this measure judges both.
        unmeasured = [i for i in others if i < kernel and i not in self.measured]
        measure.kernels = [self.first_kernel + i for i in [kernel, *unmeasured]]
        self.measured.add(kernel)
        measure.blame(reversed(steps))
        self.measures.append(measure)
        try:
            if not own.is_generated and self.is_as_in_eager(node, cut, value, measure):
                return
            self.compare(measure, node, value, fresh, own.nodes)
        except Random as error:
            measure.leave("unrepeatable", str(error))
        except Exception as error:
            measure.leave("unchecked", why_not(error))

    def cut_for(self, node: Node, known: dict[Node, Any]) -> list[Node]:
        return self.flow.cut([node, *self.writers_of(node)], known)

    def is_as_in_eager(self, node: Node, cut: list[Node], value: Tensor, measure: Measure) -> bool:
        """A call of eager's own kernel needs no float64, if it gives the very same."""
        maker = node.all_input_nodes[0] if node.target is operator.getitem else node
        if self.last_call[0] is not maker:
            own = Evaluation(self.flow, is_wide=False)
            self.last_call = (
                maker,
                own.of(maker, [x for x in cut if x is not node or x is maker], self.known, set()),
            )
        expected = self.last_call[1] if maker is node else self.last_call[1][node.args[1]]
        if maker is node:
            self.last_call = None, None
        measure.is_eagers_call = value.shape == expected.shape and value.equal(expected)
        op = op_of(maker)
        may_draw = op and torch.Tag.nondeterministic_seeded in op.tags
        if not measure.is_eagers_call and may_draw and maker is not node and node.args[1]:
            # Attention leaves its seeds, and the padding of its sums, uninitialised.
            measure.leave("optional_result", "a further result of attention")
        return measure.is_eagers_call or bool(measure.exemption)

    def compare(
        self, measure: Measure, node: Node, value: Tensor, fresh: set[Node], inlined: set[Node]
    ) -> None:
        """A kernel may inline a node that an earlier one has stored, and then not round it."""

        def evaluated(known: dict[Node, Any], *how: Any) -> Tensor:
            result: Tensor = Evaluation(self.flow, *how).of(
                node, self.cut_for(node, known), known, fresh | inlined
            )
            return result

        def yardstick_for(known: dict[Node, Any]) -> Yardstick:
            evaluation = Evaluation(self.flow, is_wide=True)
            exact = evaluation.of(node, self.cut_for(node, known), known, fresh)
            return Yardstick(exact, value.dtype, evaluation.terms, evaluation.has_unwritten)

        def add_noise(other: Tensor) -> None:
            noise, bias = yardstick.of(other)
            measure.noise, measure.bias_noise = (
                max(measure.noise, noise),
                max(measure.bias_noise, bias),
            )

        known = self.known
        yardstick = yardstick_for(known)
        measure.error, measure.bias = yardstick.of(value)
        # A later loop of a kernel reads what an earlier one has stored, and a fused one does not.
        if measure.error > self.screen.negligible / 8 and not fresh.isdisjoint(
            self.cut_for(node, known)
        ):
            with contextlib.suppress(Random):
                unfused = {x: y for x, y in known.items() if x not in fresh}
                other = yardstick_for(unfused)
                if (errors := other.of(value))[0] < measure.error:
                    known, yardstick, (measure.error, measure.bias) = unfused, other, errors
        measure.is_zero = not value.any() and not yardstick.exact.any()
        if value.numel() <= MANY_ELEMENTS or self.screen.suspects(measure):
            add_noise(evaluated(known, True, FIRST_NOISE))
        if self.screen.suspects(measure):
            add_noise(evaluated(known, False))
            for noise in FURTHER_NOISES:
                add_noise(evaluated(known, True, noise))
        if not self.screen.suspects(measure):
            return
        # If this kernel has had the right operand, then a suspect's buffer did not hold its result.
        earlier = [
            x for x in self.cut_for(node, self.known) if x in self.suspects and x in self.known
        ]
        if earlier:
            right = {x: self.suspects[x][1] for x in earlier}
            other = yardstick_for({**self.known, **right})
            error, bias = other.of(value)
            if not self.screen.suspects(replace(measure, error=error, bias=bias)):
                measure.error, measure.bias = error, bias
                self.known.update(right)
                for x in earlier:
                    self.suspects.pop(x)[0].leave(
                        "unchecked", "its result is not where it was sought"
                    )
                return
        if (
            self.readers[node]
            and node not in self.flow.returned
            and len(self.suspects) < MOST_SUSPECTS
        ):
            self.suspects[node] = measure, evaluated(self.known, True).to(value.dtype)


def symbols_in(inputs: dict[Node, Any]) -> dict[str, int]:
    """The sizes that Inductor's layouts are written in."""
    found = {}
    for node, value in inputs.items():
        traced = node.meta.get("val")
        pairs = [(traced, value)]
        if isinstance(traced, Tensor) and can_shadow(value):
            pairs = [*zip(traced.shape, value.shape), *zip(traced.stride(), value.stride())]
        found.update({str(x): y for x, y in pairs if isinstance(x, torch.SymInt)})
    return found
