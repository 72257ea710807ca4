"""Makes a graph's real call, and checks it and its backward if they are due."""

from __future__ import annotations

import functools
import time
import weakref
from dataclasses import asdict
from typing import Any, Callable, Protocol, Sequence

import torch
from torch import Tensor
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack
from torch.utils._pytree import tree_flatten

from stridefuzz._local.ambience import Ambience, is_checking, unnoticed
from stridefuzz._local.graph import Graph
from stridefuzz._local.graph_check import GraphCheck
from stridefuzz._local.guarded import WritesWeights
from stridefuzz._local.measure import Measure, Screen, is_for_memory, why_not
from stridefuzz._local.patching import wraps
from stridefuzz._local.trial import Trial, plain_parts
from stridefuzz._worker.running.tensors import is_fake


class Listener(Protocol):
    """For one call of a graph."""

    def wants(self, phase: str) -> bool: ...

    def hears(self, phase: str, found: dict[str, Any], seconds: float) -> None:
        """`found` has the fields of GraphCheck in oracle/compare/local_error.h."""


def is_traced(inputs: Sequence[Any]) -> bool:
    """Then it is no real call."""
    is_transformed = torch._C._are_functorch_transforms_active() or torch._C._is_tracing()
    has_tracer = any(x.is_infra_mode() for x in _get_current_dispatch_mode_stack())
    return is_transformed or has_tracer or any(map(is_fake, plain_parts(inputs)))


def findings_of(measures: list[Measure], kernels: Sequence[str] = ()) -> dict[str, Any]:
    return {"measures": list(map(asdict, measures)), "kernels": list(kernels)}


def refusal(error: BaseException) -> dict[str, Any]:
    return findings_of([Measure("ends", "", exemption="unchecked", why_not=why_not(error))])


class CheckedCall:
    # Their hooks are on the script's autograd graph.
    awaiting: weakref.WeakSet[CheckedCall] = weakref.WeakSet()

    def __init__(self, graph: Graph, screen: Screen, listener: Listener) -> None:
        self.graph, self.screen, self.listener = graph, screen, listener
        self.action: Callable[..., None] | None = None  # It holds what the backward's check needs.
        self.hooks: list[Any] = []
        self.checks_forward = False
        self.has_raised = False  # The compiled code has, where eager has not.
        self.turns_left = 0  # Of the action.
        self.on_scripts_behalf = 0.0  # Seconds. The first backward is compiled in a check.

    def run(self, inputs: Sequence[Any]) -> Any:
        # The call may empty a list among its inputs.
        leaves = [*tree_flatten(list(inputs))[0], *self.graph.held.values()]
        may_train = torch.is_grad_enabled() and any(getattr(x, "requires_grad", 0) for x in leaves)
        checks_forward = self.checks_forward = self.listener.wants("forward")
        if not checks_forward and not (may_train and self.listener.wants("backward")):
            return self.graph.compiled(*inputs)
        start, now = time.monotonic(), Ambience()
        try:
            with unnoticed():
                check, eager = self.begin(inputs, now, checks_forward)
        except Exception as error:
            outputs = self.graph.compiled(*inputs)
            found = refusal(error)
            if checks_forward:
                self.listener.hears("forward", found, time.monotonic() - start)
            self.await_backward(outputs, lambda *_: self.listener.hears("backward", found, 0))
            return outputs
        spent = time.monotonic() - start
        outputs = self.graph.compiled(*inputs)
        if checks_forward:
            flat = tree_flatten(outputs)[0]
            self.finish(
                "forward", check, lambda: (*eager, check.trial.results(flat, leaves)), spent
            )
        self.await_backward(outputs, functools.partial(self.before_backward, check.trial))
        return outputs

    def begin(
        self, inputs: Sequence[Any], now: Ambience, runs_eager: bool
    ) -> tuple[GraphCheck, Any]:
        check = GraphCheck(self.graph, Trial.of(self.graph, inputs, now), self.screen)
        try:
            return check, runs_eager and check.run_eager()
        except WritesWeights:
            self.graph.writes_weights = True
            return self.begin(inputs, now, runs_eager)

    def finish(self, phase: str, check: GraphCheck, ends: Callable[[], Any], spent: float) -> None:
        start = time.monotonic() - spent
        try:
            with unnoticed():
                check.run(*ends())
            found = findings_of(check.measures, check.kernels)
            found["nodes"] = sum(x.op.startswith("call") for x in self.graph.plain.graph.nodes)
        except Exception as error:
            found = {**refusal(error), "has_raised": self.has_raised and not is_for_memory(error)}
        self.listener.hears(phase, found, time.monotonic() - start - self.on_scripts_behalf)

    def await_backward(
        self, outputs: Any, action: Callable[..., None], is_after: bool = False
    ) -> None:
        """`action` gets the tangents by output, and after the backward its gradients too."""
        nodes: dict[Any, dict[int, int]] = {}
        for i, x in enumerate(tree_flatten(outputs)[0]):
            if isinstance(x, Tensor) and x.grad_fn:
                nodes.setdefault(x.grad_fn, {})[i] = x.output_nr
        if not nodes or compiles_autograd():
            return
        # A view of a result has a node of its own, so any node's gradients may be the graph's.
        self.action, self.turns_left = action, len(nodes) if is_after else 1
        for node, places in nodes.items():
            hook = torch._dynamo.disable(functools.partial(self.on_backward, places))
            self.hooks.append((node.register_hook if is_after else node.register_prehook)(hook))
        CheckedCall.awaiting.add(self)

    def let_go(self) -> None:
        self.action = None
        for hook in self.hooks:
            hook.remove()

    def on_backward(self, places: dict[int, int], *given: Sequence[Tensor | None]) -> None:
        # The hooks stay, since autograd is going through them.
        action, self.turns_left = self.action, self.turns_left - 1
        if self.turns_left <= 0:
            self.action = None
        *gradients, tangents = given
        if action and not is_checking() and not is_traced(tangents):
            action({i: tangents[place] for i, place in places.items()}, *gradients)

    def before_backward(self, trial: Trial, tangents: dict[int, Tensor | None]) -> None:
        if self.listener.wants("backward"):
            self.check_backward(trial, tangents)

    def check_backward(self, trial: Trial, tangents: dict[int, Tensor | None]) -> None:
        trial.tangents, trial.backward_ambience = tangents, Ambience()
        trial.keeps_graph = torch._C._autograd._get_current_graph_task_keep_graph()
        check = GraphCheck(self.graph, trial, self.screen)
        self.finish("backward", check, functools.partial(self.ends_of_replay, check), 0)

    def check_again(
        self, inputs: Sequence[Any], then: Ambience, tangents: dict[int, Tensor | None] | None
    ) -> None:
        """A call that was not due, on its inputs as they are now. With tangents, its backward."""
        try:
            with unnoticed():
                check, _ = self.begin(inputs, then, runs_eager=False)
        except Exception as error:
            return self.listener.hears("backward" if tangents else "forward", refusal(error), 0)
        if tangents:
            return self.check_backward(check.trial, tangents)
        self.finish("forward", check, functools.partial(self.ends_of_replay, check), 0)

    def ends_of_replay(self, check: GraphCheck) -> Any:
        eager = check.run_eager()
        start = time.monotonic()
        self.has_raised = True
        real = check.trial.run(self.graph.compiled)
        self.has_raised = False
        self.on_scripts_behalf = time.monotonic() - start
        return *eager, real


def let_all_go(usual: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
    for call in list(CheckedCall.awaiting):
        call.let_go()
    return usual(*args, **keywords)


def compiles_autograd() -> bool:
    """It would trace the hooks. The backward is then a graph of its own, and is checked as one."""
    return bool(
        torch._dynamo.compiled_autograd.compiled_autograd_enabled
        or torch._dynamo.config.compiled_autograd
    )


wraps("torch._dynamo.compiled_autograd", "_enable")(let_all_go)
