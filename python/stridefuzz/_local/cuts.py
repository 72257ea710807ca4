"""Computes a node of Inductor's graph in eager, from the nearest nodes whose values are known."""

from __future__ import annotations

import functools
import operator
from typing import Any, Callable, Container, Iterable, Mapping

import torch
from torch import Tensor
from torch._ops import HigherOrderOperator
from torch.fx import Node
from torch.fx.node import map_aggregate

from stridefuzz._local.ambience import has_drawn_since, random_states, set_random_states
from stridefuzz._local.guarded import launches_kernel
from stridefuzz._local.measure import NotChecked
from stridefuzz._local.room import make_room
from stridefuzz._worker.operators.operator_facts import by_name, is_exactly_specified, traits_of
from stridefuzz._worker.reference.noisy import copy_as
from stridefuzz._worker.reference.randomness import is_users_kernel
from stridefuzz._worker.reference.shadows import FLOATS, can_shadow, widened
from stridefuzz._worker.running.tensors import concrete, copy_with_storages

HALVES = (torch.float16, torch.bfloat16)
INNER_NOISE = 16 * torch.finfo(torch.float32).eps  # A kernel's formula rounds many times.
SIGNS = 1 << 16
aten, prims = torch.ops.aten, torch.ops.prims
SEEDED = torch.Tag.nondeterministic_seeded
UNTAGGED_DRAWS = ("inductor_random", "inductor_randint")


class Random(NotChecked):
    pass


def results_of(graph: torch.fx.Graph) -> list[Any]:
    results: Any = graph.output_node().args[0]
    return list(results)


def op_of(node: Node) -> Any:
    return node.target if isinstance(node.target, torch._ops.OpOverload) else None


def is_half(node: Node) -> bool:
    return getattr(node.meta.get("val"), "dtype", None) in HALVES


def refuse_lowering(node: Node) -> None:
    if getattr(node.target, "_inductor_lowering_function", False):
        raise NotChecked("a pattern has left a call that only Inductor can make")


def may_be_inexact(op: Any) -> bool:
    """A kernel may also contract sums and products, and take equal keys in any order."""
    if op.overloadpacket in (aten.add, aten.sub, aten.mul, aten.sort, aten.topk):
        return True
    picks = (prims.convert_element_type, aten.relu, aten.clamp_min, aten.clamp_max, aten.embedding)
    return not is_exactly_specified(op) and op.overloadpacket not in picks


def operands_with(node: Node, has: Callable[[Any], bool]) -> list[Node]:
    """Those that the schema marks in this way."""
    op = op_of(node)
    given = by_name(op, node.args, node.kwargs) if op else {}
    marked = [given.get(x.name) for x in op._schema.arguments if has(x.alias_info)] if op else []
    found: list[Node] = []
    torch.fx.map_arg(marked, found.append)
    return found


def written_by(node: Node) -> list[Node]:
    if launches_kernel(node.target):
        return node.all_input_nodes
    return operands_with(node, lambda x: x and x.is_write)


class Flow:
    """What each node depends on, which is more than its operands in a graph with writes."""

    def __init__(self, graph: torch.fx.Graph) -> None:
        self.order = {node: i for i, node in enumerate(graph.nodes)}
        self.base: dict[Node, Node] = {}
        self.needs: dict[Node, list[Node]] = {}
        self.writers: dict[Node, list[Node]] = {}  # By base.
        self.read: set[Node] = set()  # The bases that some call computes from.
        self.observes_layout = False
        for node in graph.nodes:
            aliased = operands_with(node, bool)
            if node.target is operator.getitem and operands_with(node.all_input_nodes[0], bool):
                aliased = node.all_input_nodes
                lists = written_by(aliased[0])  # As _foreach_add_ returns them.
                aliased = [lists[node.args[1]]] if len(lists) > 1 else aliased
            self.base[node] = self.base[aliased[0]] if aliased else node
            bases = [self.base[x] for x in node.all_input_nodes]
            if node.op != "output" and (not aliased or written_by(node)):
                self.read.update(bases)
            writes = [y for x in bases for y in self.writers.get(x, [])]
            self.needs[node] = list(dict.fromkeys([*node.all_input_nodes, *writes]))
            for x in written_by(node):
                self.writers.setdefault(self.base[x], []).append(node)
            self.observes_layout |= bool(op_of(node)) and "observes_layout" in traits_of(
                node.target
            )
        self.returned = {self.base[x] for x in graph.output_node().all_input_nodes}

    def is_steady(self, node: Node) -> bool:
        """It has one value for the whole run."""
        return self.base[node] not in self.writers

    def cut(self, targets: Iterable[Node], known: Container[Node]) -> list[Node]:
        found, waiting = set(), list(targets)
        while waiting:
            node = waiting.pop()
            if node not in found:
                found.add(node)
                waiting += [] if node in known else self.needs[node]
        return sorted(found, key=self.order.__getitem__)


@functools.lru_cache(maxsize=None)
def signs_on(device: torch.device) -> Tensor:
    random = torch.Generator().manual_seed(0)
    return (torch.randint(2, [SIGNS], generator=random, device="cpu") * 2.0 - 1).to(device)


def disturbed(x: Tensor, share: float, seed: int) -> Tensor:
    signs = signs_on(x.device).roll(seed * 7919 % SIGNS)[: x.numel()]
    factors = (1 + share * signs.double()).repeat(-(-x.numel() // SIGNS) or 1)
    return torch.mul(x, factors[: x.numel()].view(x.shape), out=torch.empty_like(x))


def as_traced(value: Any, node: Node) -> Any:
    """With its dimensions in the order in which tracing has them in memory."""
    traced = node.meta.get("val")
    if not can_shadow(value) or not isinstance(traced, Tensor) or traced.dim() != value.dim():
        return value
    order = sorted(range(value.dim()), key=lambda i: -concrete(traced.stride(i)))
    dense = torch.empty_permuted(value.shape, order, dtype=value.dtype, device=value.device)
    return dense.copy_(value)


class Evaluation:
    """In the graph's own dtypes, or in float64 with the errors that a kernel may make.

    `noise` is a seed and a sign. With neither, float64 gives the exact result.
    """

    def __init__(self, flow: Flow, is_wide: bool, noise: tuple[int, int] = (0, 0)) -> None:
        self.flow, self.is_wide, (self.seed, self.sign) = flow, is_wide, noise
        self.values: dict[Node, Any] = {}
        self.computed: set[Node] = set()
        self.has_unwritten = False  # NaN stands for memory that nothing has written to.
        self.terms = 0.0  # The length of what the last call has added up, if it is a sum.

    def own(self, x: Any) -> Any:
        if not isinstance(x, Tensor) or not self.is_wide or x.dtype not in FLOATS:
            return x
        make_room(8 * x.numel())
        return copy_as(x, widened(x.dtype)) if self.flow.observes_layout else x.to(widened(x.dtype))

    def operand(self, node: Node, user: Node) -> Any:
        x, op = self.values[node], op_of(user)
        if not self.sign or not can_shadow(x) or x.dtype not in FLOATS or node in written_by(user):
            return x
        if not op or op.is_view or "observes_layout" in traits_of(op):
            return x
        dtype = getattr(node.meta.get("val"), "dtype", torch.float32)
        # A kernel may or may not round a half that it has computed itself.
        may_round = dtype in HALVES and node in self.computed
        share = torch.finfo(dtype).eps / 4 if may_round else INNER_NOISE
        if not may_round and not may_be_inexact(op):
            return x
        return disturbed(
            x, self.sign * share, self.seed + 5 * self.flow.order[user] + self.flow.order[node]
        )

    def with_late_bias(self, node: Node, result: Tensor, bias: Any) -> Tensor:
        """On a GPU, a convolution is rounded before another kernel adds its bias."""
        bias = bias.view(-1, *[1] * (result.dim() - 2))
        share = self.sign * torch.finfo(node.meta["val"].dtype).eps / 4
        return disturbed(result - bias, share, self.seed + self.flow.order[node]).add_(bias)

    def call(self, node: Node) -> Any:
        if node.op == "get_attr":
            return self.own(operator.attrgetter(str(node.target))(node.graph.owning_module))
        refuse_lowering(node)
        op = op_of(node)
        if op and op.namespace == "prims" and op.overloadpacket.__name__ in UNTAGGED_DRAWS:
            raise Random("it draws random numbers")
        args, kwargs = torch.fx.map_arg((node.args, node.kwargs), lambda x: self.operand(x, node))
        if self.is_wide:
            args, kwargs = map_aggregate(
                (args, kwargs), lambda x: widened(x) if isinstance(x, torch.dtype) else x
            )
        if op and op.overloadpacket is aten.sum and self.is_wide and not self.sign:
            terms = self.values[node.all_input_nodes[0]]
            self.terms = float(terms.norm()) if terms.dtype in FLOATS else 0
        elif op and not op.is_view and op.overloadpacket is not prims.convert_element_type:
            self.terms = 0
        may_draw = isinstance(node.target, HigherOrderOperator) or (
            op and (SEEDED in op.tags or is_users_kernel(op))
        )
        states = random_states() if may_draw else []
        value = node.target(*args, **kwargs)  # type: ignore[operator]
        if states and has_drawn_since(states):
            set_random_states(states)
            raise Random("it draws random numbers")
        if self.sign and op is aten.convolution.default and is_half(node) and args[2] is not None:
            value = self.with_late_bias(node, value, args[2])
        if op and "uninitialised" in traits_of(op):
            if not value.is_floating_point():
                raise NotChecked("it starts from uninitialised integers")
            value.fill_(torch.nan)
            self.has_unwritten = True
        if self.flow.observes_layout and self.flow.base[node] is node:
            value = as_traced(value, node)
        return (
            self.own(value)
            if isinstance(value, Tensor)
            and self.flow.base[node] is node
            and value.dtype != widened(value.dtype)
            else value
        )

    def of(self, target: Node, cut: list[Node], known: Mapping[Node, Any], fresh: set[Node]) -> Any:
        """The kernel under test has computed the known nodes in `fresh` too."""
        self.computed = fresh | {x for x in cut if x not in known and self.flow.base[x] is x}
        last_use = {x: node for node in cut if node not in known for x in self.flow.needs[node]}
        for node in cut:
            if node not in known:
                self.values[node] = self.call(node)
                for x in self.flow.needs[node]:
                    if last_use[x] is node and x is not target:
                        del self.values[x]
                continue
            value = known[node]
            if not self.flow.is_steady(node):
                (value,) = copy_with_storages([value])
            if self.flow.observes_layout and node.op != "placeholder":
                value = as_traced(value, node)
            self.values[node] = self.own(value)
        return self.values.pop(target)
