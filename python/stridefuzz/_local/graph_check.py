"""Measures one call of a graph: its kernels, the graph that those compute, and its two ends."""

from __future__ import annotations

import contextlib
import math
import statistics
from dataclasses import dataclass, field
from typing import Any, Callable, Iterator

import torch
from torch import Tensor
from torch.fx import GraphModule, Node

from stridefuzz._local.ambience import Ambience, has_drawn_since
from stridefuzz._local.cuts import Flow, as_traced, refuse_lowering
from stridefuzz._local.draws import Placing
from stridefuzz._local.exact import Exact
from stridefuzz._local.graph import Graph, LacksPlan, in_place_of_inductor, without_graph_caches
from stridefuzz._local.guarded import Guarded
from stridefuzz._local.kernels import KernelCheck
from stridefuzz._local.measure import Measure, NotChecked, Screen, is_inexact, share, why_not
from stridefuzz._local.plans import Plan
from stridefuzz._local.sketch import Sketch, filled_in
from stridefuzz._local.strays import Trace, guilty_step
from stridefuzz._local.trial import Trial
from stridefuzz._worker.reference.noisy import NOISES, Noisy

# Float64 rounds far less than this part of eager's own error, and so does float32 in the end.
OF_EAGERS_ERROR = 1e-3
IF_CANCELLED, OF_OTHERS = 1e-12, 1e-3
OTHER_WAYS = "eager and the backend draw in other ways"


class NodeByNode(torch.fx.Interpreter):
    def __init__(self, module: GraphModule, trace: Trace | None, finish: Any = None) -> None:
        super().__init__(module)
        self.trace, self.finish = trace, finish
        self.extra_traceback = False

    def run_node(self, node: Node) -> Any:
        if self.trace:
            self.trace.enter(node if node.op != "output" else None)
        refuse_lowering(node)
        value = super().run_node(node)
        return self.finish(node, value) if self.finish else value


@dataclass
class ExactRun:
    mode: Exact
    exact: dict[str, Sketch]
    real: dict[str, Sketch]


def difference(level: str, name: str, expected: Sketch, actual: Sketch, scale: float) -> Measure:
    measure = Measure(level, name, expected.dtype, expected.elements)
    measure.is_zero = not (expected.norm or actual.norm or expected.specials or actual.specials)
    if expected.describe() != actual.describe():
        measure.structures = [expected.describe(), actual.describe()]
    else:
        measure.error = share(expected.distance(actual), scale or actual.norm)
    return measure


def noisy_spreads(run: Callable[[Noisy, Any], dict[str, Any]], is_forked: bool) -> dict[str, float]:
    """How far rounding moves each result, also where it turns a ReLU or breaks a tie."""
    spreads: dict[str, float] = {}
    for seed, sign in NOISES[1:3]:
        mode = Noisy(
            sign, torch.Generator().manual_seed(seed), joins_ties=True, has_own_process=is_forked
        )

        def spread_of(x: Tensor, mode: Noisy = mode) -> float:
            with torch.utils._python_dispatch._disable_current_modes():
                twin = Sketch.of(mode.shadows.wide(x))
                if mode.has_unknowns and twin.specials:
                    raise NotChecked("a custom operator gives other values each time")
                return Sketch.of(x).distance(twin)

        for name, spread in run(mode, spread_of).items():
            spreads[name] = max(spreads.get(name, 0), spread)
    return spreads


@dataclass
class GraphCheck:
    graph: Graph
    trial: Trial
    screen: Screen
    measures: list[Measure] = field(default_factory=list)
    kernels: list[str] = field(default_factory=list)
    placing: Placing = Placing.BY_MEMORY

    @property
    def is_backward(self) -> bool:
        return self.trial.tangents is not None

    def run_eager(self) -> tuple[dict[str, Sketch], bool]:
        """Also whether it draws random numbers. This goes first, since it refuses side effects."""
        drew = []

        @contextlib.contextmanager
        def guarded(inputs: list[Any]) -> Iterator[None]:
            with Guarded(self.trial, inputs):
                yield
            drew.append(has_drawn_since(self.trial.ambience.states))

        return self.trial.run(self.graph.plain.forward, guarded), drew[0]

    def run(self, eager: dict[str, Sketch], draws: bool, real: dict[str, Sketch]) -> None:
        reference = None
        with self.noting("kernel"):
            observed = self.measure_kernels()
            # A cached graph can be told from a wrong one only by a compile that draws the same.
            if draws and self.graph.observed is not self.graph.compiled:
                eager, draws = observed, False
        with self.noting("graph"):
            reference = self.run_exactly(is_compiled=False)
            self.measures += self.graph_measures_in_any_placing(reference)
        self.measure_ends(eager, real, reference, draws)

    @contextlib.contextmanager
    def noting(self, level: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.measures.append(Measure(level, "", exemption="unchecked", why_not=why_not(error)))

    def measure_kernels(self) -> dict[str, Sketch]:
        def probed(compiled: Any, plan: Plan, inputs: list[Any]) -> Any:
            if compiled.fx_kwargs.get("is_backward", False) != self.is_backward:
                return plan.module.call(inputs)
            check = KernelCheck(plan, self.screen, len(self.kernels))
            torch._inductor.utils.copy_misaligned_inputs(inputs, compiled.inputs_to_check)
            outputs = check.run(inputs, plan.probed_call(check.probe))
            self.kernels += [x.name for x in plan.kernels]
            self.measures += check.measures
            return outputs

        def run() -> dict[str, Sketch]:
            is_own = self.graph.observed is not self.graph.compiled
            caches = without_graph_caches() if is_own else contextlib.nullcontext()
            with caches, in_place_of_inductor(probed):
                return self.trial.run(self.graph.observed)

        try:
            return run()
        except LacksPlan:
            self.kernels.clear()
            self.measures.clear()
            outside = Ambience()
            try:
                self.trial.ambience.apply()
                self.graph.compile_again()
            finally:
                outside.apply()
            return run()

    def run_exactly(
        self, is_compiled: bool, moves_constants: bool = False, trace: Trace | None = None
    ) -> ExactRun:
        mode = Exact(moves_constants, self.placing, trace.note if trace else None)

        def after_passes(compiled: Any, plan: Plan, inputs: list[Any]) -> Any:
            flow, is_backward = Flow(plan.graph.graph), compiled.fx_kwargs.get("is_backward")

            def finish(node: Node, value: Any) -> Any:
                if flow.observes_layout and node.op == "call_function" and flow.base[node] is node:
                    value = as_traced(value, node)
                if is_backward and flow.base[node] is node and node not in flow.read:
                    mode.settle(value)
                return value

            return list(NodeByNode(plan.graph, trace, finish).boxed_run(inputs))

        function = self.graph.observed if is_compiled else self.graph.plain.forward
        if trace and not is_compiled:
            function = NodeByNode(self.graph.plain, trace).run
        with in_place_of_inductor(after_passes):
            both = self.trial.run(function, mode.given, mode.read)
        return ExactRun(mode, *({name: x[i] for name, x in both.items()} for i in (0, 1)))

    def graph_measures_in_any_placing(self, reference: ExactRun) -> list[Measure]:
        """If a tensor is not contiguous, a backend may put its random numbers in other places."""
        first = measures = self.graph_measures(reference)
        for placing in (
            (Placing.BY_INDEX, Placing.ALL_ALIKE) if self.trial.has_permuted_draw else ()
        ):
            if any(map(self.screen.suspects, measures)):
                self.placing = placing
                measures = self.graph_measures(self.run_exactly(is_compiled=False))
        if suspects := list(filter(self.screen.suspects, measures)):
            self.blame(suspects)
        elif self.placing is Placing.ALL_ALIKE:  # That cannot clear a wrong use of a mask.
            for measure in filter(self.screen.suspects, first):
                measure.leave("unrepeatable", OTHER_WAYS)
            return first
        return measures

    def graph_measures(self, eager: ExactRun) -> list[Measure]:
        compiled = self.run_exactly(is_compiled=True)
        theirs, ours = compiled.mode.rounded, eager.mode.rounded
        is_rounded = bool(theirs - ours) or any(isinstance(x, str) for x in ours - theirs)
        expected = filled_in(eager.exact, compiled.exact)
        actual = filled_in(compiled.exact, eager.exact)
        sizes = [x.norm / math.sqrt(x.elements) for x in expected.values() if x.elements]
        usual = statistics.median_high(sizes or [0])
        measures, scales = {}, {}
        for name, x in expected.items():
            beside = usual * math.sqrt(x.elements) * is_inexact(x.dtype)
            # A key's bias has a gradient that cancels, so it is measured against the others.
            scales[name] = x.norm if x.norm > IF_CANCELLED * beside else OF_OTHERS * beside
            scales[name] = scales[name] or actual[name].norm
            measure = measures[name] = difference("graph", name, x, actual[name], scales[name])
            own = x.distance(eager.real.get(name, x))
            # Eager may overflow where the exact run does not.
            noise = own if is_rounded else OF_EAGERS_ERROR * own if math.isfinite(own) else 0
            measure.noise = share(noise, scales[name])
            # Code that we cannot see has changed a tensor, so its twin does not stand for it.
            unseen = actual[name].distance(compiled.real.get(name, actual[name]))
            if not self.kernels and unseen > max(64 * own, 1e-3 * x.norm):
                measure.leave("unchecked", "the backend writes where its calls cannot be seen")
        suspects = {name: x for name, x in measures.items() if self.screen.suspects(x)}
        if not suspects:
            return [*measures.values()]
        if compiled.mode.unmatched_draws != eager.mode.unmatched_draws or self.has_own_masks():
            for measure in suspects.values():
                measure.leave("unrepeatable", OTHER_WAYS)
            return [*measures.values()]
        # A constant that the compiler has folded was rounded in its own dtype.
        moved = self.run_exactly(is_compiled=True, moves_constants=True).exact
        for name in suspects.keys() & moved.keys():
            noise = share(actual[name].distance(moved[name]), scales[name])
            suspects[name].noise = max(suspects[name].noise, noise)
        if is_rounded:
            self.add_noise(suspects, scales)
        return [*measures.values()]

    def has_own_masks(self) -> bool:
        """On a GPU, Inductor keeps other elements for `bernoulli` than for a dropout."""
        targets = {x.target for x in self.graph.plain.graph.nodes}
        is_on_gpu = any(isinstance(x, Tensor) and not x.is_cpu for x in self.trial.inputs)
        return is_on_gpu and not targets.isdisjoint(["bernoulli_", "bernoulli", torch.bernoulli])

    def blame(self, suspects: list[Measure]) -> None:
        traces = Trace(), Trace()
        for is_compiled, trace in enumerate(traces):
            self.run_exactly(bool(is_compiled), trace=trace)
        nodes, op = guilty_step(*traces)
        for measure in suspects:
            measure.ops = [op] if op else []
            measure.blame(nodes)

    def add_noise(self, suspects: dict[str, Measure], scales: dict[str, float]) -> None:
        try:
            spreads = noisy_spreads(
                lambda mode, read: self.trial.run(self.graph.plain.forward, lambda _: mode, read),
                is_forked=False,
            )
        except Exception as error:
            for measure in suspects.values():
                measure.leave("no_reference", why_not(error))
            return
        for name, measure in suspects.items():
            measure.noise = max(measure.noise, share(spreads.get(name, 0), scales[name]))

    def measure_ends(
        self,
        eager: dict[str, Sketch],
        real: dict[str, Sketch],
        reference: ExactRun | None,
        draws: bool,
    ) -> None:
        eager, real = filled_in(eager, real), filled_in(real, eager)
        measures, scales = {}, {}
        has_same_draws = not (reference and reference.mode.has_drawn)
        for name, x in eager.items():
            exact = reference.exact.get(name, x) if reference else x
            scales[name] = max(x.norm, exact.norm) or real[name].norm
            measure = measures[name] = difference("ends", name, x, real[name], scales[name])
            own = x if has_same_draws or not reference else reference.real.get(name, x)
            measure.noise = share(own.distance(exact), scales[name])
            if reference and has_same_draws:
                measure.eager_error = measure.noise
                measure.compiled_error = share(real[name].distance(exact), scales[name])
        self.measures += measures.values()
        suspects = {name: x for name, x in measures.items() if self.screen.suspects(x)}
        for measure in suspects.values() if draws else ():
            measure.leave("unrepeatable", "eager and the backend draw other random numbers")
        if suspects and not draws:
            self.add_noise(suspects, scales)
